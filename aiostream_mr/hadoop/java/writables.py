"""Decides which of Hadoop's Writables a class's keys and values are."""

from collections.abc import Sequence

from aiostream_mr.errors import SettingsError
from aiostream_mr.formats.pairs import Types, Writable
from aiostream_mr.hadoop.properties import Properties

STANDARD = {kind.java_class: kind for kind in Writable}
ITEMS = ("key", "value")


def standard_types(names: Sequence[str], owner: str) -> Types:
    for item, name in zip(ITEMS, names, strict=True):
        if name not in STANDARD:
            choices = ", ".join(each.rpartition(".")[2] for each in STANDARD)
            raise SettingsError(
                f"the {item}s of {owner} are {name}, but aiomr can pass on only Hadoop's standard "
                f"Writables: {choices}"
            )
    return Types(*(STANDARD[name] for name in names))


def output_classes(
    properties: Properties, emitted: Sequence[str], is_shuffled: bool, feeds_command: bool
) -> list[str]:
    """Go by the class's signature where Hadoop would go by a default, and then fail."""

    def choice(item: str, signature: str) -> str:
        of_map, of_job = (f"mapreduce.{owner}.output.{item}.class" for owner in ("map", "job"))
        own = of_map if is_shuffled else of_job
        if properties.is_set(own):
            return properties.get(own) or ""
        if signature != "?":
            return signature
        return Writable.TEXT.java_class if feeds_command else properties.get(of_job) or ""

    return [choice(*pair).strip() for pair in zip(ITEMS, emitted, strict=True)]


def declared(prefix: str, names: Sequence[str], suffix: str = "") -> dict[str, str]:
    return {f"{prefix}.{item}{suffix}": name for item, name in zip(ITEMS, names, strict=True)}


def names_of(types: Types) -> list[str]:
    return [kind.java_class for kind in types]
