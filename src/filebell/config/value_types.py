"""The types of the values in a config file. The context of validation is the file's folder."""

import os
import re
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo

from filebell.config.connections import Secret
from filebell.config.values import DAY, parse_duration
from filebell.errors import UsageError

_VAULT_REFERENCE = re.compile(r"/?[^/#]+(/[^/#]+)+#.+")
_SECRET_FORMS = (
    'write {env: NAME}, {file: PATH}, {vault: "secret/acme#password"}, or the secret in quotes'
)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("expected one value; put it in quotes if it begins with [ or {")
    if not value.strip():
        raise ValueError("it is empty; give a value, or leave the key out")
    if re.search("[\0\ud800-\udfff]", value):
        raise ValueError("an escape in it stands for no usable character; use single quotes")
    return value


def local_path(path: str, folder: str) -> str:
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))


def _file(value: Any, info: ValidationInfo) -> str:
    return local_path(text(value), str(info.context))


def _secret(value: Any, info: ValidationInfo) -> Secret:
    if isinstance(value, str):
        return Secret("text", text(value) if value.strip() else value)
    match value if isinstance(value, dict) and len(value) == 1 else None:
        case {"env": str(name)}:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise ValueError("env takes a variable's name; write it with no $, as ACME_SECRET")
            return Secret("env", name)
        case {"file": str(path)}:
            return Secret("file", _file(path, info))
        case {"vault": str(reference)}:
            if not _VAULT_REFERENCE.fullmatch(text(reference)):
                raise ValueError('vault takes mount/path#field; write it as "secret/acme#password"')
            return Secret("vault", reference)
    raise ValueError(f"not a secret; {_SECRET_FORMS}")


def _flag(value: Any) -> bool:
    if (word := text(value).lower()) not in ("true", "false"):
        raise ValueError("not a switch; write true or false")
    return word == "true"


def _cap(value: Any) -> int:
    if not re.fullmatch(r"[0-9]{1,4}", text(value)) or not 1 <= int(value) <= 1000:
        raise ValueError("not a usable number; write a whole number from 1 to 1000")
    return int(value)


def _timeout(value: Any) -> float:
    try:
        seconds = parse_duration(text(value))
    except UsageError:  # Its message quotes the value.
        raise ValueError("not a duration; write it like 500ms, 90s, 10m or 2h30m") from None
    if not 0 < seconds <= DAY:
        raise ValueError("out of range; give more than 0 and at most 24h")
    return seconds


Text = Annotated[str | None, PlainValidator(text)]
Remark = Annotated[str, PlainValidator(lambda value: text(value) if value else "")]
File = Annotated[str | None, PlainValidator(_file)]
SecretValue = Annotated[Secret | None, PlainValidator(_secret)]
Flag = Annotated[bool, PlainValidator(_flag)]
Cap = Annotated[int | None, PlainValidator(_cap)]
Timeout = Annotated[float, PlainValidator(_timeout)]
