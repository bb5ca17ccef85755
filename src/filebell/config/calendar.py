"""When a cron line comes due."""

from collections.abc import Container, Iterator
from datetime import date, datetime, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim
from dateutil.tz import gettz


def zone_of(timezone: str | None) -> tzinfo | None:
    """With no name, this machine's zone with its rules for daylight saving."""
    return ZoneInfo(timezone) if timezone else gettz()


def times_after(
    cron: str, timezone: str | None, holidays: Container[date], after: float
) -> Iterator[float]:
    """As in cron, a fixed time that daylight saving skips or repeats comes once."""
    for time in CronSim(cron, datetime.fromtimestamp(after, zone_of(timezone))):
        if time.date() not in holidays and time.timestamp() > after:
            yield time.timestamp()
