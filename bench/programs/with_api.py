"""FOLDER sync|async KEYWORDS [COMMAND...]: filebell's Python API, doing as with_watchdog does."""

import asyncio
import json
import subprocess
import sys

import filebell

folder, style, keywords, *command = sys.argv[1:]
options = json.loads(keywords)


def handle(event):
    if command:
        subprocess.run([event.path if word == "FILE" else word for word in command])
    else:
        print(event.path, flush=not options.get("once"))


def announce():
    if not options.get("once"):
        print("watching", file=sys.stderr, flush=True)


async def watch_async():
    async with filebell.awatch(folder, **options) as events:
        announce()
        async for event in events:
            handle(event)


if style == "async":
    asyncio.run(watch_async())
else:
    events = filebell.watch(folder, **options)
    announce()
    for event in events:
        handle(event)
