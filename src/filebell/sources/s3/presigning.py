"""URLs that the store itself serves, and what else a link needs to know of an object."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from filebell.config.address import is_this_machine
from filebell.sources.s3.decoding import etag_of
from filebell.sources.s3.session import bucket_and_key

if TYPE_CHECKING:
    from filebell.sources.s3.source import S3Source

Wanted = tuple[str, bytes]  # A path, and the version that it is to have.

_PATIENCE = 5.0
_SIGNED_AT_ONCE = 100


class Presigner:
    def __init__(self, source: "S3Source") -> None:
        self._source = source

    @property
    def is_on_this_machine(self) -> bool:
        return is_this_machine(str(self._source.pool.connection.endpoint))

    def etag(self, version: bytes) -> str:
        return etag_of(version).strip('"')

    async def _head(self, path: str, **options: Any) -> Any:
        place = self._source.locate(path)
        return await self._source.pool.call(lambda s: s.request("head_object", place, **options))

    async def lacks_versions(self) -> bool:
        """False too if the store does not say."""
        bucket = self._source.address.host
        with suppress(OSError):
            async with asyncio.timeout(_PATIENCE):
                reply = await self._source.pool.call(
                    lambda s: s.with_client(lambda c: c.get_bucket_versioning(Bucket=bucket))
                )
                return bool(reply.get("Status") != "Enabled")
        return False

    async def urls(self, wanted: Sequence[Wanted], seconds: int, by_key: bool) -> dict[Wanted, str]:
        """Leaves out those that it cannot vouch for, or sign in good time.

        A URL names its object's version id. With `by_key`, one of an unversioned bucket need not.
        """
        urls: dict[Wanted, str] = {}
        with suppress(OSError):
            async with asyncio.timeout(_PATIENCE):
                # Asking about one saves a request for each of the others in a plain bucket.
                if sample := await self._pin(wanted[-1]):
                    await self._head(wanted[-1][0], **sample)  # That takes a right of its own.
                elif not by_key:
                    return urls
                for start in range(0, len(wanted), _SIGNED_AT_ONCE):
                    lot = wanted[start : start + _SIGNED_AT_ONCE]
                    pins = await self._pin_all(lot) if sample else dict.fromkeys(lot, sample)
                    urls |= await self._sign_all(pins, seconds)
        return urls

    async def _pin(self, file: Wanted) -> dict[str, str]:
        head = await self._head(file[0])
        if head["ETag"].strip('"') != self.etag(file[1]):
            raise FileNotFoundError
        # An object from before versioning began has the id "null", which a later one may take.
        return {} if head.get("VersionId", "null") == "null" else {"VersionId": head["VersionId"]}

    async def _pin_all(self, files: Sequence[Wanted]) -> dict[Wanted, dict[str, str]]:
        pins = {}

        async def pin(file: Wanted) -> None:
            with suppress(FileNotFoundError):
                if found := await self._pin(file):
                    pins[file] = found

        await self._source.each(pin, files)
        return pins

    async def _sign_all(
        self, pins: dict[Wanted, dict[str, str]], seconds: int
    ) -> dict[Wanted, str]:
        objects = {f: bucket_and_key(self._source.locate(f[0])) | pin for f, pin in pins.items()}
        sign = partial(_sign, objects, seconds)
        urls: dict[Wanted, str] = await self._source.pool.call(lambda s: s.with_client(sign))
        return urls


def _sign(objects: dict[Wanted, dict[str, str]], seconds: int, client: Any) -> dict[Wanted, str]:
    client.meta.events.register("choose-signer.s3.GetObject", _version_4, "presign with version 4")
    urls = {}
    for file, named in objects.items():
        options = named | {"ResponseContentDisposition": "attachment"}
        urls[file] = client.generate_presigned_url("get_object", options, seconds)
        if "-Token=" in urls[file].partition("?")[2]:
            raise PermissionError("a URL that is signed with temporary keys ends with them")
    return urls


def _version_4(signature_version: Any, **_: Any) -> str | None:
    """botocore would presign with version 2, which newer buckets refuse."""
    return "s3v4-query" if signature_version in ("v4-query", "s3v4-query") else None
