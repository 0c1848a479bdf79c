"""Which file system is the default, by `--config` and the generic options."""

import os

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.properties import current_name, read_conf_files

_DEFAULT_FS = "fs.defaultFS"
_GENERIC = ("-D", "-fs", "-conf", "-jt", "-jobconf")


def configured_default(folder: str) -> str:
    """Return the default file system that a `--config` folder sets."""
    if not os.path.isdir(folder):
        raise SettingsError(f"cannot find the configuration folder {folder}")
    site = os.path.join(folder, "core-site.xml")
    return read_conf_files([site] if os.path.lexists(site) else []).get(_DEFAULT_FS, "file:///")


def read_generic(words: list[str], default: str, *, anywhere: bool) -> tuple[str, list[str]]:
    """Return the default file system, and the words after the leading generic options."""
    waiting, conf_files, given = list(words), [], None
    while waiting:
        if waiting[0].startswith("-D") and waiting[0] != "-D":
            waiting[:1] = ["-D", waiting[0][2:]]
        if waiting[0] in _GENERIC and len(waiting) > 1:
            option, value, *waiting = waiting
            name, _, setting = value.partition("=")
            if option == "-conf":
                conf_files += [value] if os.path.exists(value) or not anywhere else []
            elif option == "-fs":
                given = value
            elif current_name(name.strip()) == _DEFAULT_FS:
                given = setting
        elif anywhere:
            del waiting[0]
        else:
            break
    return (given or read_conf_files(conf_files).get(_DEFAULT_FS, default)).strip(), waiting
