"""Reads Hadoop Streaming's command line, in which options may come in any order."""

from collections.abc import Sequence

from aiostream_mr.errors import SettingsError

# Flags of `aiomr run` that mean the same here.
OWN_SWITCHES = ("--speculate", "--resume", "--overwrite", "--quiet")
OWN_FLAGS = (
    *OWN_SWITCHES,
    *("--workers", "--memory", "--tmp-dir", "--cluster", "--report"),
    *("--retries", "--timeout", "--ok-exit-codes", "--replay"),
    *("--skip-bad-records", "--skip-bad-files"),
)

_SWITCHES = "lazyOutput background verbose debug info help"
_SINGLE = (
    "output mapper combiner reducer numReduceTasks inputformat inputreader outputformat "
    "partitioner io mapdebug reducedebug cmdenv jobconf D conf files archives libjars fs jt "
    "tokenCacheFile"
)
_SEVERAL = "input file cacheFile cacheArchive"
_MOST_VALUES = {
    **dict.fromkeys(_SWITCHES.split(), 0),
    **dict.fromkeys(_SINGLE.split(), 1),
    **dict.fromkeys(_SEVERAL.split(), 2**31),
    **{flag: int(flag not in OWN_SWITCHES) for flag in OWN_FLAGS},
}
_ALIASES = {"reduce": "reducer", "h": "help", "dfs": "fs", "additionalconfspec": "conf"}


def spellings() -> dict[str, bool]:
    """Return each option as it is typed, and whether it takes a value."""
    return {name if name in OWN_FLAGS else f"-{name}": n > 0 for name, n in _MOST_VALUES.items()}


class Options:
    """Each option's values, by its name without the dash."""

    def __init__(self, words: Sequence[str]) -> None:
        self._values: dict[str, list[str]] = {}
        self.own_words: list[str] = []
        waiting = list(reversed(words[1:] if words and words[0] == "streamjob" else words))
        while waiting:
            self._read_option(waiting)

    def has(self, name: str) -> bool:
        return name in self._values

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def first(self, name: str) -> str | None:
        return next(iter(self.all(name)), None)

    def assignments(self, name: str) -> dict[str, str]:
        """Return the values that look like `k=v`. The last for each k wins."""
        pairs = (text.partition("=") for text in self.all(name))
        return {key.strip(): value for key, equals, value in pairs if equals and key.strip()}

    def _read_option(self, waiting: list[str]) -> None:
        word = waiting.pop()
        name, values = _option_in(word)
        if name is None:
            raise SettingsError(f"{_complaint(word)} (see `aiomr streaming -help`)")
        most = _MOST_VALUES[name]
        while waiting and len(values) < most and _option_in(waiting[-1])[0] is None:
            if values and waiting[-1].startswith("-"):
                break
            values.append(waiting.pop())
        if most and not values:
            raise SettingsError(f"{word} needs a value")
        if name in OWN_FLAGS:
            self.own_words += [f"{name}={value}" for value in values] or [name]
        else:
            self._values.setdefault(name, []).extend(values)


def _option_in(word: str) -> tuple[str | None, list[str]]:
    """Return the option that word names, if any, and the value that is joined to it."""
    if word.startswith("-D") and word != "-D":
        return "D", [word[2:]]
    flag, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
    name = flag if flag in OWN_FLAGS else flag.removeprefix("-").removeprefix("-")
    name = _ALIASES.get(name, name)
    if not word.startswith("-") or name not in _MOST_VALUES or (equals and not _MOST_VALUES[name]):
        return None, []
    return name, [value] if equals else []


def _complaint(word: str) -> str:
    if not word.startswith("-"):
        return f"unexpected argument {word!r}; a command with arguments needs quotes around it"
    from difflib import get_close_matches

    flags = {name.lower().lstrip("-"): name for name in _MOST_VALUES}
    for near in get_close_matches(word.lower().lstrip("-"), flags, 1, 0.7):
        flag = flags[near] if flags[near] in OWN_FLAGS else f"-{flags[near]}"
        return f"unknown option {word}; did you mean {flag}?"
    return f"unknown option {word}"
