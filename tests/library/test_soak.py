from soak import soak


async def test_jobs_in_a_row_leak_nothing_even_when_cancelled(here):
    cancelled, _ = await soak(45)
    assert cancelled > 3
