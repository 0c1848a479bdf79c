"""A job's Hadoop properties."""

import builtins
import os
import re
from collections.abc import Iterable, Mapping

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.property_names import CURRENT_NAMES, DEFAULTS, INPUT_DIR

_REFERENCE = re.compile(r"\$\{([^}$ ]+)\}")
MOST_SUBSTITUTIONS = 1000
LONGEST_VARIABLE = 100_000  # Linux refuses to start a program with one of 128 KiB.


def current_name(name: str) -> str:
    return CURRENT_NAMES.get(name, name)


class Properties:
    """Layers of settings, weakest first. An empty value unsets, and old names are renamed."""

    def __init__(self, *layers: Mapping[str, str]) -> None:
        values: dict[str, str] = {}
        for layer in layers:
            # Within a layer the current name beats the old one, whatever their order.
            for name in sorted(layer, key=lambda name: name not in CURRENT_NAMES):
                values[current_name(name)] = layer[name]
        self._values = {name: value for name, value in values.items() if value}

    def overridden(self, layer: Mapping[str, str]) -> "Properties":
        return Properties(self._values, layer)

    def is_set(self, name: str) -> bool:
        """Tell whether the job gives a value, rather than leaving the default."""
        return current_name(name) in self._values

    def get(self, name: str) -> str | None:
        value = self._raw(name)
        return None if value is None else self.expand(value, name)

    def bytes(self, name: str) -> builtins.bytes:
        """Return the value as it was typed, or nothing if there is none."""
        return os.fsencode(self.get(name) or "")

    def int(self, name: str, default: builtins.int = 0) -> builtins.int:
        text = self.get(name)
        if text is None:
            return default
        if not re.fullmatch(r"\s*[-+]?([0-9]{1,19}|0[xX][0-9a-fA-F]{1,16})\s*", text):
            raise SettingsError(f"{name} must be a whole number, not {text!r}")
        return int(text, 16 if "x" in text.lower() else 10)

    def flag(self, name: str, default: bool = False) -> bool:
        text = self.get(name)
        if text is None:
            return default
        if text.strip().lower() not in ("true", "false"):
            raise SettingsError(f"{name} must be true or false, not {text!r}")
        return text.strip().lower() == "true"

    def items(self) -> list[tuple[str, str]]:
        """Return what the job sets, without the defaults."""
        return [(name, self.expand(value, name)) for name, value in self._values.items()]

    def under(self, prefix: str) -> dict[str, str]:
        """Return what the job sets under a prefix, by the rest of each name."""
        return {
            name.removeprefix(prefix): value
            for name, value in self.items()
            if name.startswith(prefix)
        }

    def exported(self) -> dict[str, str]:
        """Return the environment variables in which tasks see the properties."""
        limit = self.int("stream.jobconf.truncate.limit")
        variables = {}
        for name, value in [*DEFAULTS.items(), *self.items()]:
            kept = value if limit < 0 else value[:limit]
            if name != INPUT_DIR or len(os.fsencode(kept)) <= LONGEST_VARIABLE:
                variables[re.sub("[^A-Za-z0-9]", "_", name)] = kept
        return variables

    def expand(self, text: str, owner: str) -> str:
        """Replace each `${name}` that is known. owner says whose text it is, for the error."""
        for _ in range(MOST_SUBSTITUTIONS):
            for reference in _REFERENCE.finditer(text):
                if (value := self._referred_to(reference[1])) is not None:
                    text = text[: reference.start()] + value + text[reference.end() :]
                    break
            else:
                return text
        raise SettingsError(f"{owner} cannot be expanded: its ${{...}} references form a cycle")

    def _raw(self, name: str) -> str | None:
        name = current_name(name)
        return self._values.get(name, DEFAULTS.get(name))

    def _referred_to(self, name: str) -> str | None:
        if match := re.fullmatch(r"env\.(.+?)(?:(:?-)(.*))?", name):
            variable, operator, fallback = match.groups()
            value = os.environ.get(variable)
            return fallback if value is None or (operator == ":-" and not value) else value
        return _system_property(name) or self._raw(name)


def temporary_folder() -> str:
    return os.environ.get("TMPDIR") or "/tmp"


def user_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return str(os.getuid())


def _system_property(name: str) -> str | None:
    if name == "user.name":
        return user_name()
    return {
        "user.home": os.path.expanduser("~"),
        "user.dir": os.getcwd(),
        "java.io.tmpdir": temporary_folder(),
        "file.separator": "/",
        "path.separator": ":",
        "line.separator": "\n",
    }.get(name)


def read_conf_files(paths: Iterable[str]) -> dict[str, str]:
    """Merge `-conf` files. A later one wins, unless an earlier one said `final`."""
    values: dict[str, str] = {}
    final = set()
    for path in paths:
        for name, value, is_final in _read_conf(path):
            if name not in final and value:
                values[name] = value
            if is_final:
                final.add(name)
    return values


def _read_conf(path: str) -> list[tuple[str, str, bool]]:
    from xml.etree import ElementTree

    try:
        root = ElementTree.parse(path).getroot()
    except OSError as error:
        raise SettingsError(f"-conf {path} cannot be read: {error.strerror}") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise SettingsError(f"-conf {path} is not valid XML: {error}") from None
    if root.tag != "configuration":
        raise SettingsError(f"-conf {path} must hold <configuration>, not <{root.tag}>")
    if root.find(".//{*}include") is not None:
        raise SettingsError(f"-conf {path} uses XInclude; give each file its own -conf")
    found = []
    for entry in root.iter("property"):
        name, value, final = (
            entry.findtext(tag, entry.get(tag, "")) for tag in ("name", "value", "final")
        )
        if name.strip():
            found.append((current_name(name.strip()), value, final.strip() == "true"))
    return found


def conf_text(properties: Properties) -> str:
    """Return the job's properties as a `-conf` file."""
    from xml.sax.saxutils import escape

    entries = "".join(
        f"<property><name>{escape(name)}</name><value>{escape(value)}</value></property>\n"
        for name, value in sorted({**DEFAULTS, **dict(properties.items())}.items())
    )
    return f'<?xml version="1.0"?>\n<configuration>\n{entries}</configuration>\n'
