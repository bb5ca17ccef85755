"""FOLDER JOBS renamed|written [COMMAND...]: watchdog runs the command, or prints the path."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from watchdog.events import FileClosedEvent, FileCreatedEvent, FileSystemEventHandler
from watchdog.observers import Observer

folder, jobs, arrival, *command = sys.argv[1:]
pool = ThreadPoolExecutor(int(jobs))


class Handler(FileSystemEventHandler):
    def dispatch(self, event):
        argv = [event.src_path if word == "FILE" else word for word in command]
        if not argv:
            print(event.src_path, flush=True)
        elif jobs == "1":
            subprocess.run(argv)
        else:
            pool.submit(subprocess.run, argv)


observer = Observer()
# A file that is moved in from elsewhere is reported as created.
wanted = FileCreatedEvent if arrival == "renamed" else FileClosedEvent
observer.schedule(Handler(), folder, event_filter=[wanted])
observer.start()
print("watching", file=sys.stderr, flush=True)
observer.join()
