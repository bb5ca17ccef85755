"""Usage: receiver.py OUTPUT. Answers each POST with 204, and writes its body as a line.

It must cost far less than any sender, so it knows only requests with a Content-Length.
"""

import asyncio
import re
import sys

import uvloop

HEAD = re.compile(rb"(?is).*?\r\ncontent-length: *(\d+)(?=\r\n).*?\r\n\r\n")


class Receiver(asyncio.Protocol):
    def __init__(self, output):
        self._output, self._data = output, b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._data += data
        while head := HEAD.match(self._data):
            if len(self._data) < (end := head.end() + int(head[1])):
                return
            self._output.write(self._data[head.end() : end] + b"\n")
            self._transport.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            self._data = self._data[end:]


async def main():
    with open(sys.argv[1], "ab", buffering=0) as output:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: Receiver(output), "127.0.0.1", 0)
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/", file=sys.stderr)
        await server.serve_forever()


uvloop.run(main())
