"""The order in which a job's lines are sorted, and what is done to them as they are merged."""

import os
from typing import TYPE_CHECKING

from aiostream_mr.errors import SettingsError
from aiostream_mr.job import Job
from aiostream_mr.references import is_function
from aiostream_mr.shuffle.distinct import Distinct
from aiostream_mr.shuffle.limit import Limited
from aiostream_mr.shuffle.order.ordering import Fields, Ordering, Shuffled, line_ordering
from aiostream_mr.shuffle.order.sort_keys import (
    WHOLE_LINE,
    Order,
    SortKey,
    keep_groups_adjacent,
    keep_groups_together,
    parse_sort,
)

if TYPE_CHECKING:
    from aiostream_mr.aggregate.aggregation import Aggregation


class JobOrder:
    def __init__(self, job: Job) -> None:
        self._job, self.group_keys = job, 1  # How many of the keys decide the group.
        by_key = SortKey.of_fields(1, job.key_fields)
        order = Order([by_key]) if job.sort is None else parse_sort(job.sort)
        keys, group_fields = order.keys, job.grouping_fields
        groups_matter = job.reducer is not None or job.group_fields is not None
        if job.aggregate is not None:
            order = Order(keys := _within_key(keys, job.key_fields))
        if job.aggregate is not None or is_function(job.reducer):
            keys, self.group_keys = keep_groups_adjacent(keys, group_fields)
        elif job.reducers not in (0, 1) and groups_matter:
            keys, self.group_keys = keep_groups_together(keys, group_fields)
        seed = int.from_bytes(os.urandom(8)) if job.seed is None else job.seed
        self.order = order._replace(keys=keys, seed=seed if job.shuffle or order.is_random else 0)

    @property
    def for_resume(self) -> object:
        return self.order, self._job.shuffle, self._job.aggregate, self._job.limit

    def of_all_lines(self, fields: Fields) -> Ordering:
        job = self._job
        if job.shuffle:
            return Shuffled(self.order.seed)
        groups_words = not (job.reducer is None or is_function(job.reducer) or job.aggregate)
        return line_ordering(self.order, fields, self.group_keys, groups_words)

    def for_reducers(self, fields: Fields, aggregation: "Aggregation | None") -> Ordering:
        ordering = self.of_all_lines(aggregation.fields if aggregation else fields)
        if aggregation:
            from aiostream_mr.aggregate.aggregation import Aggregated

            ordering = Aggregated(ordering, aggregation)
        if self.order.is_unique:
            ordering = Distinct(ordering)
        limit = self._job.limit
        return Limited(ordering, limit, drops_early=not aggregation) if limit else ordering


def _within_key(keys: list[SortKey], key_fields: int) -> list[SortKey]:
    """An aggregate's line has only its key while it is sorted."""
    if keys[0]._replace(flags=0) == WHOLE_LINE:
        keys = [keys[0]._replace(last_field=key_fields)]
    keys = [key for key in keys if key._replace(flags=0) != WHOLE_LINE]
    if not all(0 < key.last_field <= key_fields for key in keys):
        raise SettingsError(
            f"with --aggregate, --sort can use only the key, as in -k1,{key_fields}n. To sort by a "
            "result, add a step, or pipe the output to another `aiomr run --sort`, with "
            "--input-format csv and --header if those apply"
        )
    return keys
