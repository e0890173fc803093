"""bridge.py SOCKET PORT COMMAND...: runs the command, with the Unix socket on a loopback port."""

import asyncio
import sys
from contextlib import closing, suppress


async def copy(reader, writer):
    with closing(writer), suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


async def main(socket, port, *command):
    async def join(reader, writer):
        far_reader, far_writer = await asyncio.open_unix_connection(socket)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(join, "127.0.0.1", int(port)):
        process = await asyncio.create_subprocess_exec(*command)
        return await process.wait()


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
