"""Java classes as a stage from pairs to pairs."""

from collections.abc import Mapping
from typing import NamedTuple

from aiostream_mr.blocks import Blocks, converted
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.pair_sizes_kernel import serialized_bytes
from aiostream_mr.formats.pairs import Pairs, Types
from aiostream_mr.formats.typedbytes.pairs import from_raw_bytes
from aiostream_mr.hadoop.java.call import Call, Jvms
from aiostream_mr.hadoop.streaming.numbered_kernel import drop_partitions


class JavaStep(NamedTuple):
    jvms: Mapping[str, Jvms]  # By phase.
    classes: Mapping[str, str]  # By role.
    parameters: Mapping[str, str]
    types: Types  # Of its output.

    def joined(self, classes: Mapping[str, str], **parameters: str) -> "JavaStep":
        return self._replace(
            classes={**self.classes, **classes}, parameters={**self.parameters, **parameters}
        )

    def __call__(self, attempt: Attempt, pairs: Flow[Pairs] | None) -> Flow[Pairs]:
        """An input format is given no pairs."""
        jvms, parameters = self.jvms[attempt.task.phase], {"call": "run", **self.parameters}
        call = Call(jvms, self.classes, parameters, attempt.supervision)
        output = call.output_for(pairs.through(lambda given: given.blocks) if pairs else None)
        return output.through(self._whole_pairs)

    def _whole_pairs(self, output: Blocks) -> Pairs:
        pairs = Pairs(from_raw_bytes(output, "from a JVM").blocks, self.types)
        return _measured_without_numbers(pairs) if "partitioner" in self.classes else pairs


def _measured_without_numbers(pairs: Pairs) -> Pairs:
    count = size = 0

    def blocks() -> Blocks:
        nonlocal count, size
        for block in pairs.blocks:
            # A copy, since a stage frees a long block that it has used up.
            for plain in converted(iter([memoryview(bytes(block))]), drop_partitions):
                block_count, block_size = serialized_bytes(plain, pairs.types)
                count, size = count + block_count, size + block_size
            yield block

    return Pairs(blocks(), pairs.types, lambda: (count, size))
