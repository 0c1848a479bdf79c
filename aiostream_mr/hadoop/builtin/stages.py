"""Checks a built-in class's settings once per job, and runs its kernel in each task."""

import os
from collections.abc import Callable
from functools import partial
from re import Pattern
from typing import NamedTuple, TypeAlias

from aiostream_mr.blocks import Blocks, converted
from aiostream_mr.engine.attempt import Attempt
from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Phase
from aiostream_mr.flow.flow import Flow
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types, Writable
from aiostream_mr.hadoop.builtin.aggregate_kernel import pair_reducer
from aiostream_mr.hadoop.builtin.field_selection_kernel import FieldSelector
from aiostream_mr.hadoop.builtin.field_spec import Fields, parse_field_spec
from aiostream_mr.hadoop.builtin.mappers_kernel import MatchCounter, WordCounter, invert

Get: TypeAlias = Callable[[str], str | None]

_COUNTS = Types(Writable.TEXT, Writable.LONG)
_SUM_WIDTHS = {
    Writable.TEXT: 0,
    Writable.INT: 4,
    Writable.VINT: 4,
    Writable.LONG: 8,
    Writable.VLONG: 8,
}


class Stage(NamedTuple):
    types: Types  # Of its output.
    run: Callable[[Blocks], Blocks]

    def __call__(self, attempt: Attempt, pairs: Flow[Pairs]) -> Flow[Pairs]:
        return pairs.through(lambda given: Pairs(self.run(given.blocks), self.types))


def builtin_stage(
    name: str, phase: Phase, get: Get, types: Types, *, input_has_keys: bool = False
) -> Stage:
    """Return the stage for a class's canonical name, given the job's properties and input types."""
    match name, phase:
        case ("IdentityMapper", "map") | ("IdentityReducer", "reduce"):
            return Stage(types, iter)
        case "InverseMapper", "map":
            return Stage(Types(types.value, types.key), partial(converted, step=invert))
        case "TokenCountMapper", "map":
            _require_text(name, "values", types.value)
            return Stage(_COUNTS, _count_words)
        case "RegexMapper", "map":
            _require_text(name, "values", types.value)
            return _regex_stage(get)
        case "FieldSelectionMapReduce", _:
            return _selection_stage(phase, get, types, input_has_keys or phase == "reduce")
        case "LongSumReducer", "reduce":
            if types.value not in _SUM_WIDTHS:
                raise SettingsError(f"{name} sums integers, not {types.value.java_class} values")
            # Sums keep their values' type, as a combiner's must.
            return Stage(types, partial(_reduce_groups, name, _SUM_WIDTHS[types.value]))
        case "aggregate", "reduce":
            _require_text(name, "keys", types.key)
            _require_text(name, "values", types.value)
            return Stage(TEXTS, partial(_reduce_groups, name, None))
    raise SettingsError(f"{name} is not a built-in {'mapper' if phase == 'map' else 'reducer'}")


def _require_text(name: str, items: str, kind: Writable) -> None:
    if kind is not Writable.TEXT:
        raise SettingsError(f"{name} needs Text {items}, but gets {kind.java_class}")


def _regex_stage(get: Get) -> Stage:
    from aiostream_mr.hadoop.builtin.java_regex import compile_java

    regex_setting, group_setting = "mapreduce.mapper.regex", "mapreduce.mapper.regexmapper..group"
    regex, group = get(regex_setting), (get(group_setting) or "0").strip()
    if regex is None:
        raise SettingsError(f"RegexMapper needs -D {regex_setting}=PATTERN")
    try:
        pattern = compile_java(regex)
    except ValueError as problem:
        raise SettingsError(f"{regex_setting}={regex!r}: {problem}") from None
    if not group.isdecimal() or int(group) > pattern.groups:
        raise SettingsError(
            f"{group_setting}={group!r}: the pattern's groups are 0 to {pattern.groups}"
        )
    return Stage(_COUNTS, partial(_count_matches, pattern, int(group)))


def _selection_stage(phase: Phase, get: Get, types: Types, with_keys: bool) -> Stage:
    separator_setting = "mapreduce.fieldsel.data.field.separator"
    spec_setting = f"mapreduce.fieldsel.{phase}.output.key.value.fields.spec"
    separator, spec = get(separator_setting), get(spec_setting)
    if separator == "":
        raise SettingsError(f"{separator_setting} is empty")
    key, value = parse_field_spec(spec_setting, spec or "0-:")
    if phase == "map" and key == Fields():
        # As in Hadoop, a mapper given no key fields makes the value its key.
        key, value = value, key
    select = partial(_select_fields, os.fsencode(separator or "\t"), key, value, with_keys, types)
    return Stage(TEXTS, select)


def _count_words(blocks: Blocks) -> Blocks:
    return converted(blocks, WordCounter().step)


def _count_matches(pattern: Pattern[str], group: int, blocks: Blocks) -> Blocks:
    return converted(blocks, MatchCounter(pattern, group).step)


def _select_fields(
    separator: bytes, key: Fields, value: Fields, with_keys: bool, types: Types, blocks: Blocks
) -> Blocks:
    from aiostream_mr.formats.as_text import as_text

    # Keys that go unused, such as line offsets, are not worth printing.
    types = types if with_keys else Types(Writable.TEXT, types.value)
    texts = as_text(Pairs(blocks, types), raw_bytes=False).blocks
    return converted(texts, FieldSelector(separator, key, value, with_keys).step)


def _reduce_groups(name: str, sum_width: int | None, blocks: Blocks) -> Blocks:
    reducer = pair_reducer(name, sum_width)
    yield from converted(blocks, reducer.step)
    if last := reducer.last_record():
        yield last
