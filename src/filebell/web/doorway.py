"""What holds for every request: the checks before any route, and the headers after."""

import re
from collections.abc import Collection
from email.utils import formatdate
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from filebell.web.access import SAFE_METHODS
from filebell.web.api.routing import SLASH_IN_NAME
from filebell.web.desk import Desk
from filebell.web.replies import API, LARGEST_BODY, Refusal, plain_refusal

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
        " font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none';"
        " frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Doorway:
    def __init__(self, app: ASGIApp, desk: Desk, hosts: Collection[str]) -> None:
        self._app, self._desk = app, desk
        self._hosts = {"localhost", *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (*_HEADERS.items(), ("Date", formatdate(usegmt=True))):
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._check(scope) if scope["type"] == "http" else None
        if scope.get("path", "").startswith(API):
            # A name may hold an escaped /, which must not split it. Its route puts it back.
            escaped = re.sub(b"(?i)%2f", SLASH_IN_NAME.encode(), scope["raw_path"])
            scope = {**scope, "path": unquote(escaped)}
        await (refusal.as_json() if refusal else self._app)(scope, receive, send_with_headers)

    def _check(self, scope: Scope) -> Refusal | None:
        headers = Headers(scope=scope)
        if scope["path"] != "/healthz" and not self._is_ours(headers.get("host", "")):
            hint = "Start filebell serve with --public-url set to the address that you use."
            return Refusal(400, "the Host header is not a name of this service", hint)
        if scope["method"] not in SAFE_METHODS and self._is_from_elsewhere(headers):
            return Refusal(403, "the request comes from another site's page", "Use the console.")
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            return Refusal(422, "the address holds a NUL character", "Remove it.")
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return plain_refusal(413)
        return None

    def _is_ours(self, authority: str) -> bool:
        """A page whose own name was pointed at this machine would send that name."""
        try:
            host = (urlsplit(f"//{authority}").hostname or "").removesuffix(".")
            public = urlsplit(self._desk.supplies.public_url).hostname
            if host not in (public, *self._hosts) and not host.endswith(".localhost"):
                ip_address(host)
        except ValueError:
            return False
        return True

    def _is_from_elsewhere(self, headers: Headers) -> bool:
        """This also guards the sign-in form, which has no session to take a token from."""
        if site := headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        ours = headers.get("host"), urlsplit(self._desk.supplies.public_url).netloc or None
        return "origin" in headers and headers["origin"].partition("://")[2] not in ours
