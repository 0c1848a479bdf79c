"""Hadoop's partitioners and comparators, as one order over pairs."""

from collections.abc import Iterator, Sequence

from aiostream_mr.errors import SettingsError
from aiostream_mr.formats.pairs import Types, Writable
from aiostream_mr.hadoop.key_specs import KeySpec, parse_specs
from aiostream_mr.hadoop.settings import EXPLICIT
from aiostream_mr.hadoop.streaming import pair_keys_kernel as kernel
from aiostream_mr.shuffle.order.ordering import Encoder, Ordering, Place

PARTITIONERS = {
    "HashPartitioner": kernel.BY_KEY,
    "KeyFieldBasedPartitioner": kernel.BY_FIELDS,
    EXPLICIT: kernel.EXPLICIT,
}


class PairOrdering(Ordering):
    """By partition, then by the comparator's specs, the whole key, and the value's bytes.

    `comparator_options` is None without KeyFieldBasedComparator. With the EXPLICIT partitioner
    each key comes behind its 32-bit big-endian partition number, which stays in the record.
    """

    pairs = True

    def __init__(
        self,
        types: Types,
        *,
        reducers: int = 1,
        partitioner: str = "HashPartitioner",
        partition_options: str = "",
        comparator_options: str | None = None,
        separator: bytes = b"\t",
    ) -> None:
        self._types, self._reducers, self._separator = types, reducers, separator
        self._partitioner = PARTITIONERS[partitioner]
        by_fields = self._partitioner == kernel.BY_FIELDS
        self._hashed = parse_specs(partition_options) if by_fields else []
        self._compared = parse_specs(comparator_options or "")
        needs_text = self._compared or (by_fields and reducers > 1)
        if needs_text and types.key in (Writable.FLOAT, Writable.DOUBLE):
            raise SettingsError(f"keys of {types.key.java_class} have no fields to go by")

    def new_encoder(self, place: Place) -> Encoder:
        return kernel.PairKeyEncoder(
            self._types,
            self._partitioner,
            self._reducers,
            list(_kernel_specs(self._hashed)),
            list(_kernel_specs(self._compared)),
            self._separator,
        )

    def fixed_cuts(self) -> list[bytes]:
        width = kernel.partition_width(self._reducers)
        return [number.to_bytes(width, "big") for number in range(1, self._reducers)]


def _kernel_specs(specs: Sequence[KeySpec]) -> Iterator[tuple[int, ...]]:
    settled = 0  # Keys that tie on the specs so far have this many leading fields in common.
    for spec in specs:
        flags = kernel.NUMERIC * spec.numeric | kernel.REVERSE * spec.reverse
        if spec.first_byte == 1 and not spec.last_byte:
            flags |= kernel.WHOLE_FIELDS
            if not spec.numeric and spec.first_field <= settled + 1:
                flags |= kernel.SETTLES
                settled = max(settled, spec.last_field)
        yield (*spec[:4], flags)
