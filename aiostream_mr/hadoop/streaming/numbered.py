"""For jobs whose programs choose each record's partition."""

from aiostream_mr.blocks import Blocks, converted
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.flow.flow import Flow
from aiostream_mr.hadoop.inline.numbered_keys import PARTITION_BYTES
from aiostream_mr.hadoop.settings import EXPLICIT
from aiostream_mr.hadoop.streaming.numbered_kernel import drop_partitions
from aiostream_mr.hadoop.streaming.protocol import HadoopProtocol


class NumberedProtocol(HadoopProtocol):
    """With the EXPLICIT partitioner, a shuffled key comes behind its partition's number."""

    @property
    def _numbers_keys(self) -> bool:
        return self._settings.partitioner == EXPLICIT

    def key_of(self, record: bytes) -> bytes:
        if self._numbers_keys:
            length = int.from_bytes(record[:4]) - PARTITION_BYTES
            record = length.to_bytes(4) + record[4 + PARTITION_BYTES :]
        return super().key_of(record)

    def reduce(self, attempt: Attempt, records: Flow[Blocks]) -> Flow[Blocks]:
        if self._numbers_keys:
            records = records.through(lambda blocks: converted(blocks, drop_partitions))
        return super().reduce(attempt, records)
