"""Posts each event as JSON, signed as Standard Webhooks lays down."""

import asyncio
import re
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http.client import responses

import aiohttp

from filebell.actions import payload
from filebell.actions.base import DONE, Action, Outcome
from filebell.actions.endpoint import Endpoint, signing_key
from filebell.actions.sending import Sender, Sending, tls_context, unreachable
from filebell.actions.supplies import Supplies, Use
from filebell.config.actions import ActionDefinition, Http
from filebell.model import Delivery

LONGEST_RETRY_AFTER = 3600.0
_CONNECTIONS = 64
# Under the 5 s after which Apache, Node and uvicorn close an idle connection.
_IDLE_SECONDS = 4.0
_REPLY_SECONDS, _REPLY_BYTES, _KEPT_CHARACTERS = 1.0, 1 << 16, 1000


def make(definition: ActionDefinition, supplies: Supplies, use: Use) -> Action:
    settings = definition.settings
    assert isinstance(settings, Http)
    if settings.ca_file:
        tls_context(settings.ca_file)
    if settings.secret and settings.secret.kind == "text":
        signing_key(settings.secret.value.strip())
    return Sending(definition, supplies, lambda: Poster(definition, settings))


class Poster(Sender[Endpoint]):
    def __init__(self, definition: ActionDefinition, settings: Http) -> None:
        super().__init__(definition, _CONNECTIONS)
        self._settings = settings
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
        )

    def read_access(self) -> Endpoint:
        return Endpoint(self._settings)

    async def send(
        self, delivery: Delivery, access: Endpoint, deadline: asyncio.Timeout
    ) -> Outcome:
        body = payload.encode_lines([delivery])[:-1]
        try:
            async with self._session.post(
                access.url,
                data=body,
                headers=access.headers(delivery.message_id, body),
                allow_redirects=False,
                proxy=access.proxy,
                ssl=access.tls,
            ) as response:
                deadline.reschedule(None)
                if 200 <= response.status < 300 and response.content.is_eof():
                    return DONE
                return _judge(response, await _beginning(response), access)
        except (aiohttp.ClientError, OSError) as error:
            return unreachable(access.server, error)

    async def close(self) -> None:
        await self._session.close()


async def _beginning(response: aiohttp.ClientResponse) -> str:
    """A reply that is read to its end leaves the connection fit for the next request."""
    reply = b""
    with suppress(aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        async with asyncio.timeout(_REPLY_SECONDS):
            while block := await response.content.read(_REPLY_BYTES - len(reply)):
                reply += block
    return reply.decode(errors="replace").replace("\0", "\ufffd")


def _judge(response: aiohttp.ClientResponse, reply: str, endpoint: Endpoint) -> Outcome:
    status = response.status
    if 200 <= status < 300:
        return DONE
    problem = f"HTTP {status} {responses.get(status, '')}".rstrip() + f" from {endpoint.server}"
    output = endpoint.hide_secrets(reply)[:_KEPT_CHARACTERS]
    if status >= 500 or status in (408, 429):
        pause = retry_after(response.headers.get("Retry-After", ""), time.time())
        return Outcome("outage", problem, output, pause)
    if 300 <= status < 400:
        problem += " (redirects are not followed: give the final URL)"
    return Outcome("failed", problem, output)


def retry_after(header: str, now: float) -> float:
    """The seconds that a header asks for, as a number or a date. Nonsense asks for none."""
    seconds = 0.0
    if re.fullmatch(r"\s*[0-9]+(\.[0-9]*)?\s*", header):
        seconds = float(header)
    else:
        with suppress(ValueError, OverflowError, IndexError):
            if date := parsedate_tz(header):
                seconds = mktime_tz(date) - now
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)
