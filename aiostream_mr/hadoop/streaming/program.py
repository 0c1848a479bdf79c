"""A command as a stage from pairs to pairs, through one of Streaming's four protocols."""

from functools import partial
from typing import NamedTuple

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types, Writable
from aiostream_mr.formats.text_pairs import KEYS_ONLY, from_lines, to_lines
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.process.shell.command import Command

OUTPUT_TYPES = {
    "text": TEXTS,
    "keyonlytext": KEYS_ONLY,
    "rawbytes": Types(Writable.BYTES, Writable.BYTES),
    "typedbytes": Types(Writable.TYPED_BYTES, Writable.TYPED_BYTES),
}


class StreamingProgram(NamedTuple):
    command: Command
    input_protocol: str
    input_separator: bytes
    output_protocol: str
    output_separator: bytes
    key_fields: int
    sends_key: bool = True
    null: bytes = b""  # What stands for a null in a line.

    @classmethod
    def of(cls, command: Command, properties: Properties, phase: Phase) -> "StreamingProgram":
        def protocol(side: str) -> tuple[str, bytes]:
            name = (properties.get(f"stream.{phase}.{side}") or "").lower()
            separator = properties.bytes(f"stream.{phase}.{side}.field.separator") or b"\t"
            return name if name in OUTPUT_TYPES else "text", separator

        fields_property = f"stream.num.{phase}.output.key.fields"
        if (fields := properties.int(fields_property, 1)) < 1:
            raise SettingsError(f"{fields_property} must be at least 1, not {fields}")
        return cls(command, *protocol("input"), *protocol("output"), fields)

    @property
    def types(self) -> Types:
        return OUTPUT_TYPES[self.output_protocol]

    def __call__(self, attempt: Attempt, pairs: Flow[Pairs]) -> Flow[Pairs]:
        return self.run(attempt, pairs.through(self._encoded))

    def run(self, attempt: Attempt, source: Flow[Feed]) -> Flow[Pairs]:
        return attempt.pipe(self.command, source).through(partial(self._decoded, attempt))

    def _decoded(self, attempt: Attempt, output: Blocks) -> Pairs:
        if self.output_protocol.endswith("text"):
            fields = self.key_fields if self.output_protocol == "text" else 0
            return from_lines(output, self.output_separator, fields, attempt.whole_lines)
        from aiostream_mr.formats.typedbytes.pairs import from_raw_bytes, from_typed_bytes

        decode = from_raw_bytes if self.output_protocol == "rawbytes" else from_typed_bytes
        return decode(output, f"from the {self.command.role} of task {attempt.task}")

    def _encoded(self, pairs: Pairs) -> Blocks:
        if self.input_protocol == "text":
            return to_lines(pairs, self.input_separator, key=self.sends_key, null=self.null)
        if self.input_protocol == "keyonlytext":
            return to_lines(pairs, b"", value=False, null=self.null)
        from aiostream_mr.formats.typedbytes.pairs import to_raw_bytes, to_typed_bytes

        return (to_raw_bytes if self.input_protocol == "rawbytes" else to_typed_bytes)(pairs)
