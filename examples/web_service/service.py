"""Counts the words of an upload as it arrives, and streams the counts back.

python3 service.py 8080
curl -T book.txt http://127.0.0.1:8080/count
"""

import sys

from aiohttp import web

from aiostream_mr import Job, JobError, stream


def words(line):
    for word in line.split():
        yield word, 1


def total(word, counts):
    yield word, sum(map(int, counts))


async def count(request):
    job = Job(inputs=request.content.iter_any(), mapper=words, reducer=total)
    response = web.StreamResponse(headers={"Content-Type": "text/plain; charset=utf-8"})
    try:
        async with stream(job) as lines:
            async for block in lines.blocks():
                await response.prepare(request)  # Only the first call sends the headers.
                await response.write(block)
    except JobError as error:
        if response.prepared:
            raise  # The connection breaks, so the client cannot take a part for the whole.
        raise web.HTTPUnprocessableEntity(text=str(error)) from error
    return response


def application():
    app = web.Application()
    app.router.add_put("/count", count)
    return app


if __name__ == "__main__":
    # With handler_cancellation, a client that hangs up cancels its job.
    web.run_app(application(), host="127.0.0.1", port=int(sys.argv[1]), handler_cancellation=True)
