"""Runs a job through `run`, or streams its blocks or lines into a file."""

import asyncio
import sys

from aiostream_mr import Job, run, stream


async def main(call, source, output, mapper, reducer):
    settings = {"inputs": source, "mapper": mapper, "reducer": reducer, "reducers": "auto"}
    if call == "run":
        await run(Job(output=output, **settings))
        return
    with open(output, "wb") as file:
        async with stream(Job(**settings)) as lines:
            async for piece in lines.blocks() if call == "blocks" else lines:
                file.write(piece)


asyncio.run(main(*sys.argv[1:]))
