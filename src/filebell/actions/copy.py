"""Copies the file to another folder, on any source."""

import posixpath
from collections.abc import Sequence

from filebell.actions import payload
from filebell.actions.base import DONE, UNSTARTED, Action, Outcome, Report
from filebell.config import dated
from filebell.config.definitions import Effort
from filebell.errors import cause
from filebell.model import Delivery, Entry
from filebell.sources import Sources, transfer


class Copy(Action):
    kinds = ("created", "modified")

    def __init__(self, key: str, effort: Effort, folder: str, timezone: str | None) -> None:
        super().__init__(key, Effort(jobs=effort.jobs, retries=effort.retries))
        fixed, self._dated = dated.split(folder)
        self._destination, self._timezone = Sources().open(fixed), timezone

    async def check(self) -> None:
        await transfer.prepare_folder(self._destination, "", "--copy-to")

    async def run(self, deliveries: Sequence[Delivery], report: Report) -> None:
        for delivery in deliveries:
            report([delivery], await self._copy(delivery))

    async def _copy(self, delivery: Delivery) -> Outcome:
        source = self.site.sources[delivery.origin.root_id]
        start = len(delivery.relpath) - 1
        belows = [relpath[start:] for _, relpath, _, _ in payload.members(delivery)] or [""]
        paths = [delivery.place + below for below in belows]
        files = {}
        for below, look in zip(belows, await source.stat(paths), strict=True):
            if not isinstance(look, Entry):
                return Outcome("failed", f"no copy ({cause(look) if look else 'the file is gone'})")
            files[below] = look

        async def unchanged() -> bool:
            return await source.stat(paths) == list(files.values())

        day = dated.fill(self._dated, delivery.detected // 1000, self._timezone)
        try:
            as_fired = sum(file.size for file in files.values()) == delivery.size
            if not (as_fired or delivery.replayed or delivery.location):
                raise transfer.Changed
            await transfer.copy(
                source,
                files,
                self._destination,
                posixpath.join(day, delivery.relpath.rstrip("/")),
                delivery.id,
                resumed=delivery.attempt > 1 and not delivery.replayed,
                unchanged=unchanged,
            )
        except transfer.Changed:
            return UNSTARTED
        except transfer.Unreadable as error:
            return Outcome("failed", f"no copy (cannot read it: {cause(error)})")
        except OSError as error:
            return Outcome("outage", f"no copy to {self._destination.prefix} ({cause(error)})")
        return DONE

    def close(self) -> None:
        self._destination.close()
