"""What the benchmarks print: figures, ratios against targets, and the summary."""

from collections import defaultdict
from typing import NamedTuple


class Line(NamedTuple):
    work: str
    what: str
    value: str
    target: str
    lost: str
    repeated: str
    verdict: str


class Report:
    """A section is what one `show` prints. It takes the counts made since the one before."""

    def __init__(self):
        self.contender = None  # Whose turn it is.
        self._lines, self._seconds = [], {}
        self.begin("")

    def begin(self, row):
        self._row = self._title = row
        self._counts, self._fresh = {}, defaultdict(list)

    def end(self, seconds):
        self._seconds[self._row] = seconds

    def count(self, lost, repeated):
        self._fresh[self.contender].append((lost, repeated))

    def show(self, title, figures, unit, digits=2):
        self._counts, self._fresh = self._fresh, defaultdict(list)
        self._title = title
        print(f"\n{title}")
        for name, value in figures.items():
            counted = "   lost {}, repeated {}".format(*self._totals([name]))
            print(f"  {name:<42}{value:>12,.{digits}f} {unit}{counted * (name in self._counts)}")

    def compare(self, what, value, *, at_most=None, at_least=None, between=None):
        """The counts beside it are of the contenders `between`, or of all in the section."""
        target, verdict = "none", ""
        if at_most is not None:
            target, holds = f"at most {at_most:g}", value is not None and value <= at_most
        elif at_least is not None:
            target, holds = f"at least {at_least:g}", value is not None and value >= at_least
        if target != "none":
            verdict = "holds" if holds else "NO FIGURE" if value is None else "MISSED"
        figure = "-" if value is None else f"{value:.3g}" if value < 999 else f"{value:,.0f}"
        lost, repeated = self._totals(between)
        self._lines.append(Line(self._title, what, figure, target, lost, repeated, verdict))
        judged = f"{target}: {verdict}" if verdict else "no target"
        counted = "files not counted" if lost == "-" else f"lost {lost}, repeated {repeated}"
        print(f"  > {what}: {figure} ({judged}; {counted})", flush=True)

    def ratio(self, figures, above, below, **target):
        """Of two contenders, either of which may have lost files and so have no figure."""
        value = figures[above] / figures[below] if {above, below} <= figures.keys() else None
        self.compare(f"{above} / {below}", value, between=(above, below), **target)

    def fail(self, problem):
        """A run, or a whole row, that gave no figure."""
        what = f"{self.contender}: {problem}" if self.contender else problem
        counts = self._fresh.get(self.contender) or [("-", "-")]
        self._lines.append(Line(self._row, what, "-", "", *map(str, counts[-1]), "NO FIGURE"))
        print(f"  {what}", flush=True)

    def _totals(self, names):
        runs = [
            run
            for counts in (self._counts, self._fresh)
            for name, some in counts.items()
            if names is None or name in names
            for run in some
        ]
        return [str(sum(column)) for column in zip(*runs, strict=True)] or ["-", "-"]

    def summarise(self):
        table = [Line("Summary", "", "figure", "target", "lost", "repeated", ""), *self._lines]
        width = min(max(len(line.what) for line in table), 60) + 9
        work = "Summary"
        print()
        for line in table:
            if line.work != work:
                print(work := line.work)
            name = f"  {line.what}" if line.what else line.work
            print(
                f"{name:<{width}}{line.value:>8}  {line.target:<14}"
                f"{line.lost:>6}{line.repeated:>10}  {line.verdict}".rstrip()
            )
        taken = ", ".join(f"{row} {seconds:.0f}" for row, seconds in self._seconds.items())
        print(f"\nSeconds taken: {taken}; in all {sum(self._seconds.values()):.0f}")


REPORT = Report()
