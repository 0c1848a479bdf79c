"""Reads the command line of Hadoop Streaming or Pipes, in which options may come in any order."""

from collections.abc import Mapping, Sequence

from aiostream_mr.errors import SettingsError

# Flags of `aiomr run` that mean the same here.
OWN_SWITCHES = ("--speculate", "--resume", "--overwrite", "--quiet")
OWN_FLAGS = (
    *OWN_SWITCHES,
    *("--workers", "--memory", "--tmp-dir", "--cluster", "--report"),
    *("--retries", "--timeout", "--ok-exit-codes", "--replay"),
    *("--skip-bad-records", "--skip-bad-files", "--cache", "--depends"),
)

_SWITCHES = "lazyOutput background verbose debug info help"
_SINGLE = (
    "output mapper combiner reducer numReduceTasks inputformat inputreader outputformat "
    "partitioner io mapdebug reducedebug cmdenv jobconf D conf files archives libjars fs jt "
    "tokenCacheFile"
)
_SEVERAL = "input file cacheFile cacheArchive"
MOST_VALUES = {
    **dict.fromkeys(_SWITCHES.split(), 0),
    **dict.fromkeys(_SINGLE.split(), 1),
    **dict.fromkeys(_SEVERAL.split(), 2**31),
    **{flag: int(flag not in OWN_SWITCHES) for flag in OWN_FLAGS},
    "--depends": 2**31,
}
_ALIASES = {"reduce": "reducer", "h": "help", "dfs": "fs", "additionalconfspec": "conf"}


class Options:
    """Each option's values, by its name without the dash."""

    def __init__(
        self,
        words: Sequence[str],
        command: str = "streaming",
        known: Mapping[str, int] = MOST_VALUES,
    ) -> None:
        """known gives the most values that each option takes."""
        self._known, self.see_help = known, f"(see `aiomr {command} -help`)"
        self._values: dict[str, list[str]] = {}
        self.own_words: list[str] = []
        waiting = list(reversed(words[1:] if words and words[0] == "streamjob" else words))
        while waiting:
            self._read_option(waiting)

    def add(self, name: str, *values: str) -> None:
        self._values.setdefault(name, []).extend(values)

    def pop(self, name: str) -> list[str]:
        return self._values.pop(name, [])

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
        name, values = self._option_in(word)
        if name is None:
            raise SettingsError(f"{self._complaint(word)} {self.see_help}")
        most = self._known[name]
        while waiting and len(values) < most and self._option_in(waiting[-1])[0] is None:
            if values and waiting[-1].startswith("-"):
                break
            values.append(waiting.pop())
        if most and not values:
            raise SettingsError(f"{word} needs a value")
        if name in OWN_FLAGS:
            self.own_words += [f"{name}={value}" for value in values] or [name]
        else:
            self.add(name, *values)

    def _option_in(self, word: str) -> tuple[str | None, list[str]]:
        """Return the option that word names, if any, and the value that is joined to it."""
        if word.startswith("-D") and word != "-D":
            return "D", [word[2:]]
        flag, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        name = flag if flag in OWN_FLAGS else flag.removeprefix("-").removeprefix("-")
        name = name if name in self._known else _ALIASES.get(name, name)
        if (
            not word.startswith("-")
            or name not in self._known
            or (equals and not self._known[name])
        ):
            return None, []
        return name, [value] if equals else []

    def _complaint(self, word: str) -> str:
        if not word.startswith("-"):
            return f"unexpected argument {word!r}; a command with arguments needs quotes around it"
        from difflib import get_close_matches

        flags = {name.lower().lstrip("-"): name for name in self._known}
        for near in get_close_matches(word.lower().lstrip("-"), flags, 1, 0.7):
            flag = flags[near] if flags[near] in OWN_FLAGS else f"-{flags[near]}"
            return f"unknown option {word}; did you mean {flag}?"
        return f"unknown option {word}"
