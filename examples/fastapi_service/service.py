"""Counts the words of an upload: `uvicorn service:app`, then POST text to /words?shortest=3."""

from fastapi import FastAPI, HTTPException, Request

from aiostream_mr import Job, JobError, stream

app = FastAPI()


def total(word, counts):
    yield word, sum(counts)


@app.post("/words")
async def count_words(request: Request, shortest: int = 1) -> dict[str, int]:
    # Workers get a copy of this, with `shortest`. They import neither this module nor FastAPI.
    def words(line):
        return ((word, 1) for word in line.split() if len(word) >= shortest)

    job = Job(inputs=request.stream(), mapper=words, reducer=total)
    try:
        async with stream(job) as lines:
            rows = [line.decode(errors="replace").split("\t") async for line in lines]
    except JobError as error:
        raise HTTPException(422, str(error)) from None
    return {word: int(count) for word, count in rows}
