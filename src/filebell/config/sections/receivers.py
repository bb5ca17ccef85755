"""The keys that say where a webhook, a Kafka message or an email goes."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from filebell.config import value_types as types
from filebell.config.address import is_url, parse_url
from filebell.config.problems import Place
from filebell.config.sections.connections import both_or_neither, take_password
from filebell.config.shapes import Json, Many, Named, Record, Scalar
from filebell.config.value_types import ANY_TEXT, FLAG, SECRET, TEXT, matching, string
from filebell.config.values import parse_list
from filebell.errors import UsageError

_MAILBOX = r"[^\s@<>,;]+@[^\s@<>,;]+"
_ADDRESS = rf"""{_MAILBOX}|("[^"\r\n]*" *|[^"<>@,\r\n]*)<{_MAILBOX}>"""
_broker = matching(
    r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?", "not a broker", "Write it like kafka:9092."
)
_header_name = matching(
    r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", "not a header's name", "Write it like X-Request-Source."
)
_topic = matching(
    r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}",
    "not the name of a topic",
    "Use up to 249 letters, digits, dots, - and _.",
)
_recipients = matching(
    rf"(?:{_ADDRESS})( *+, *+(?:{_ADDRESS}))*",
    "not an email address",
    "Write it like ops@example.com.",
)
_sender = matching(_ADDRESS, "not an email address", "Write it like filebell@example.com.")


def _web_address(value: Any) -> str | Json:
    if isinstance(value, dict):
        if "url" in value:
            raise UsageError(
                "it takes the address itself", "Write http: URL, with headers beside it."
            )
        return types.secret(value)
    url = types.text(value).strip()
    try:
        parts = urlsplit(url)
        fits = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        fits = False
    if not fits or " " in url or not url.isprintable():
        raise UsageError("not a web address", "Write it like https://erp.example/hooks/file.")
    return url


def _header_value(value: Any) -> str | Json:
    if isinstance(read := types.secret(value), str) and not read.isprintable():
        raise UsageError("a header cannot hold a line break", "Write it on one line.")
    return read


def _brokers(value: Any) -> str:
    for broker in parse_list(typed := types.text(value)):
        _broker(broker)
    return typed


def _smtp(value: Any) -> str:
    url = types.text(value).strip()
    address = parse_url(url)[0] if is_url(url) else None
    if not address or address.scheme not in ("smtp", "smtps") or address.path.strip("/"):
        hint = "Write it like smtp://mail.example:587, or with smtps:// for implicit TLS."
        raise UsageError("not a mail server", hint)
    return url


def _kafka_together(body: Json, place: Place) -> None:
    both_or_neither("user", "password", body, place)
    both_or_neither("cert_file", "key_file", body, place)
    both_or_neither("sasl", "user", body, place)
    if body.get("tls") is False:
        for key in body.keys() & {"ca_file", "cert_file"}:
            (place / key).refuse("it is for TLS, which is off; remove one of them")


def _email_together(body: Json, place: Place) -> None:
    if body.get("smtp"):
        address, password = parse_url(body["smtp"])
        if address.user and body.setdefault("user", address.user) != address.user:
            (place / "user").refuse("the URL names another user; remove one of them")
        take_password(password, body, place)
        body["smtp"] = replace(address, user=None).server
        both_or_neither("user", "password", body, place)


def addresses(typed: list[str]) -> tuple[str, ...]:
    return tuple(found[0].strip() for item in typed for found in re.finditer(_ADDRESS, item))


URL = Scalar(_web_address, SECRET.schema())
HEADERS = Named(_header_name, Scalar(_header_value, SECRET.schema()))
KAFKA = Record(
    {
        "brokers": (Many(string(_brokers), may_be_empty=False), "Each as host:port."),
        "topic": (string(_topic), "Default: the watch's name."),
        "format": (types.choice("import-file", "event"), "The message. Default: import-file."),
        "partitions": (types.number(1, 100_000), "Of a topic that is created. Default: 1."),
        "replicas": (types.number(1, 1000), "Of a topic that is created. Default: 1."),
        "presign": (FLAG, "Whether links lead straight to an S3 bucket that keeps no versions."),
        "tls": (FLAG, "Whether to encrypt. Default: only with ca_file or cert_file."),
        "ca_file": (TEXT, "Certificates to trust."),
        "cert_file": (TEXT, "The client's certificate."),
        "key_file": (TEXT, "The private key of the client's certificate."),
        "sasl": (types.choice("plain", "scram-sha-256", "scram-sha-512"), "How to sign in."),
        "user": (TEXT, "The SASL user."),
        "password": (SECRET, "The SASL password."),
    },
    required=["brokers"],
    together=_kafka_together,
    short="brokers",
)
EMAIL = Record(
    {
        "to": (Many(string(_recipients), may_be_empty=False), "The recipients."),
        "from": (string(_sender), "The sender."),
        "smtp": (string(_smtp), "The server, as smtp://host:port or smtps://host:port."),
        "subject": (TEXT, "With the event's placeholders."),
        "body": (ANY_TEXT, "With the event's placeholders."),
        "user": (TEXT, "Who signs in to the server."),
        "password": (SECRET, "That user's password."),
        "ca_file": (TEXT, "Certificates to trust."),
    },
    required=["to", "smtp"],
    together=_email_together,
)
