"""Starts the service on a free port, sends it stdin, and prints the counts."""

import asyncio
import json
import socket
import sys
from http.client import HTTPConnection

import uvicorn
from service import app


def post(address, text):
    connection = HTTPConnection(*address)
    connection.request("POST", "/words?shortest=4", text)
    return json.load(connection.getresponse())


async def main():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        serving = asyncio.create_task(server.serve([listener]))
        counts = await asyncio.to_thread(post, listener.getsockname(), sys.stdin.buffer.read())
        server.should_exit = True
        await serving
    for word, count in counts.items():
        print(word, count, sep="\t")


asyncio.run(main())
