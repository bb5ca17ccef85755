"""Reads secrets. This may block, and no message from here holds one."""

import os
from pathlib import Path

from filebell.config.connections import Secret
from filebell.errors import Unavailable, cause


def reveal(secret: Secret) -> str:
    match secret.kind:
        case "text":
            return secret.value
        case "env":
            if secret.value not in os.environ:
                raise Unavailable(
                    f"the variable {secret.value} is not set", "Set it to the secret."
                )
            return os.environ[secret.value]
        case "file":
            try:
                return Path(secret.value).read_text("utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError) as error:
                why = cause(error) if isinstance(error, OSError) else "it is not UTF-8"
                raise Unavailable(
                    f"cannot read the secret in {secret.value}: {why}", "Check the file."
                ) from None
        case "vault":
            from filebell.config.vault import read_secret

            return read_secret(secret.value)
