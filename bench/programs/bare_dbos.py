"""Usage: bare_dbos.py FILE RUNS STEPS. Prints the seconds that DBOS alone takes for empty steps."""

import sqlite3
import sys
import time

from dbos import DBOS

path, runs, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
sqlite3.connect(path).execute("PRAGMA journal_mode = WAL").connection.close()
DBOS(config={"name": "bare", "system_database_url": f"sqlite:///{path}", "log_level": "ERROR"})


@DBOS.step()
def step():
    pass


@DBOS.workflow()
def run():
    for _ in range(steps):
        step()


DBOS.launch()
started = time.perf_counter()
for _ in range(runs):  # One after another is its fastest way on SQLite.
    run()
print(time.perf_counter() - started)
DBOS.destroy()
