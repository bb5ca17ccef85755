"""The bars of arrivals and failures over time."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Final

from filebell import text
from filebell.ledger import tallies
from filebell.ledger.query import Transaction
from filebell.ledger.tallies import HOUR, Tally

# The number of bars, and the hours in each.
SPANS: Final = {"24 hours": (24, 1), "7 days": (28, 6), "30 days": (30, 24)}
USUAL_SPAN: Final = "24 hours"


@dataclass(frozen=True)
class Bar:
    label: str
    tally: Tally


@dataclass(frozen=True)
class Chart:
    span: str
    bars: list[Bar]
    total: Tally
    top: int  # A round number that no bar is above, and whose half is whole.


def chart(tx: Transaction, span: str, watch_ids: Sequence[int] = ()) -> Chart:
    span = span if span in SPANS else USUAL_SPAN
    number, hours = SPANS[span]
    this_hour = int(time.time() // HOUR) * HOUR
    first = this_hour - (text.local(this_hour).hour % hours + (number - 1) * hours) * HOUR
    form = {1: "%H:%M", 6: "%a %H:%M", 24: "%-d %b"}[hours]
    starts = (first + place * hours * HOUR for place in range(number))
    bars, total = [Bar(text.local(start).strftime(form), Tally()) for start in starts], Tally()
    for start, tally in tallies.by_hour(tx, first, watch_ids).items():
        for sums in bars[min((start - first) // HOUR // hours, number - 1)].tally, total:
            sums.arrived += tally.arrived
            sums.done += tally.done
            sums.failed += tally.failed
    highest = max(max(bar.tally.arrived, bar.tally.failed) for bar in bars)
    tops = (step * 10**power for power in count() for step in (2, 4, 6, 10))
    return Chart(span, bars, total, next(top for top in tops if top >= highest))
