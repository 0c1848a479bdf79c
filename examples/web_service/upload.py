"""Starts the service on a free loopback port, uploads stdin to it, and prints the reply."""

import asyncio
import sys

from aiohttp.test_utils import TestClient, TestServer
from service import application


async def main():
    async with TestClient(TestServer(application(), host="127.0.0.1")) as client:
        response = await client.put("/count", data=sys.stdin.buffer, raise_for_status=True)
        async for block in response.content.iter_any():
            sys.stdout.buffer.write(block)


asyncio.run(main())
