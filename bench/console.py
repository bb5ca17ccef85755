"""The console's pages, over a short history and a long one."""

from bench.api import ratios_of
from bench.harness import compare

PAGES = [
    *("", "?span=30 days"),
    *("watches", "watches?sort=status", "watches?status=failing"),
    *("watches/quiet", "watches/busy-0", "watches/busy-2", "watches/busy-4"),
    *("files", "files?sort=detected", "files?watch=quiet", "files?state=failed"),
    *("files?state=due,running,moving", "files?q=needle", "files?q=order", "files?q=absent"),
    *("files/{id}", "files.csv?watch=quiet", "why?path=/in/quiet/needle-1.xml"),
    *("workflows", "runs", "connections", "actions", "log", "nodes", "access"),
    *("new/watches", "new/workflows"),
]


def pages(bench):
    ratios = ratios_of(bench, "the console", [f"/{page}" for page in PAGES])
    compare("pages, the worst ratio", max(ratios.values()), at_most=2)
