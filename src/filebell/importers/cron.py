"""Sets of days, and the cron lines that fire on them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

MONTHS, MONTH_DAYS, WEEK_DAYS = range(1, 13), range(1, 32), range(7)  # Sunday is 0.
DAY = 24 * 60
_LONGEST = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)

# A set of days has a bit for each month, day of the month and day of the week. So | and & apply.
Days = int
_MONTH_BITS = 31 * 7
_Rule = tuple[tuple[int, ...], tuple[int, ...]]  # Days of the month, or days of the week.


def days(
    months: Iterable[int] = MONTHS,
    month_days: Iterable[int] = MONTH_DAYS,
    week_days: Iterable[int] = WEEK_DAYS,
) -> Days:
    week = sum(1 << day for day in set(week_days))
    month = sum(week << 7 * (day - 1) for day in set(month_days))
    return sum(month << _MONTH_BITS * (number - 1) for number in set(months))


EVERY_DAY = days()


@lru_cache(maxsize=1024)
def lines(chosen: Days, times: tuple[int, ...]) -> tuple[str, ...] | None:
    """None if cron cannot say it. Times are minutes from midnight, and may reach the next day."""
    rules = _rules(chosen)
    if rules is None:
        return None
    found = []
    for rule, months in rules.items():
        if rule[0] and rule[0][0] > max(_LONGEST[number - 1] for number in months):
            if not rule[1]:
                return None
            rule = (), rule[1]
        minutes_by_day: dict[_Rule, list[int]] = defaultdict(list)
        for time in times:
            if not (day := rule if time < DAY else _day_after(rule, months)):
                return None
            minutes_by_day[day].append(time % DAY)
        for (month_days, week_days), minutes in minutes_by_day.items():
            fields = _field(month_days, MONTH_DAYS), _field(months, MONTHS)
            for clock in _clocks(minutes):
                found.append(" ".join((clock, *fields, _field(week_days, WEEK_DAYS))))
    return tuple(found)


def _rules(chosen: Days) -> dict[_Rule, list[int]] | None:
    rules = defaultdict(list)
    for number in MONTHS:
        if month := chosen >> _MONTH_BITS * (number - 1) & (1 << _MONTH_BITS) - 1:
            month_days = tuple(d for d in MONTH_DAYS if not days([1], [d]) & ~month)
            week_days = tuple(d for d in WEEK_DAYS if not days([1], week_days=[d]) & ~month)
            if days([1], month_days) | days([1], week_days=week_days) != month:
                return None
            rules[month_days, week_days].append(number)
    return rules


def _day_after(rule: _Rule, months: list[int]) -> _Rule | None:
    """None where that is in another month in some years or months, and not in others."""
    month_days, week_days = rule
    if week_days and len(months) < 12:
        return None
    if len(week_days) == 7:
        return rule
    if month_days and month_days[-1] > 27:
        return None
    return tuple(day + 1 for day in month_days), tuple(sorted((day + 1) % 7 for day in week_days))


def _clocks(times: list[int]) -> list[str]:
    minutes, hours = defaultdict(list), defaultdict(list)
    for time in sorted(set(times)):
        minutes[time // 60].append(time % 60)
    for hour, within in minutes.items():
        hours[_field(within, range(60), steps=True)].append(hour)
    return [f"{within} {_field(some, range(24), steps=True)}" for within, some in hours.items()]


def _field(values: Collection[int], whole: range, steps: bool = False) -> str:
    ordered = sorted(values)
    if len(ordered) in (0, len(whole)):
        return "*"
    if steps and len(ordered) > 2 and ordered == list(whole[:: ordered[1] - ordered[0]]):
        return f"*/{ordered[1]}"
    runs: list[list[int]] = []
    for value in ordered:
        if runs and runs[-1][-1] == value - 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    return ",".join(f"{r[0]}-{r[-1]}" if len(r) > 2 else ",".join(map(str, r)) for r in runs)
