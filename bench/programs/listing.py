"""CONFIG: signs in, lists the connection's folder as a watch does, and prints as `rclone lsf`."""

import sys

from filebell.config.file import load_connections
from filebell.engine import loop
from filebell.sources import Sources
from filebell.sources.transfer import Everything


async def main():
    [connection] = load_connections(sys.argv[1]).values()
    sources = Sources()
    source = sources.open(str(connection.address), connection)
    await source.check()
    async for page in source.scan("", Everything()):
        sys.stdout.write("".join([f"{e.path};{e.size};{e.modified}\n" for e in page.entries]))
    sources.close()


loop.run(main())
