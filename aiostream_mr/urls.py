"""Tells URLs from local paths, and keeps their credentials out of whatever is shown."""

import os
import re

from aiostream_mr.errors import SettingsError

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*"
# A password may hold a slash, as S3's keys do, but `host:port/a@b` holds no password.
_USER = r"[^/?]*@|[^/?@:]*:(?!:|//|\d{2,5}/)[^?@]{0,200}@"
# MongoDB's URLs may list hosts, so a password is whatever comes before a sound end.
_HOST = r"(?:\[[^]]*]|[^/?@:,]+)(?::\d+)?"
_MONGODB_END = rf"{_HOST}(?:,{_HOST})*(?:/[^?@]*)?(?:\?\w+=.*)?\Z"
_MONGODB_USER = rf"(?s)(?:.*?@)??(?={_MONGODB_END})|.*@"


def is_remote(path: str | os.PathLike[str]) -> bool:
    text = os.fspath(path)
    if "://" not in text or text.lower().startswith("file:"):
        return False
    return re.match(f"(?:{_SCHEME}::)*{_SCHEME}://", text) is not None


def without_file_scheme(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path)
    if text[:7].lower() != "file://":
        return text
    host, _, rest = text[7:].partition("/")
    if host not in ("", "localhost"):
        raise SettingsError(f"{bare(text)} is not on this machine; write file:///PATH")
    return f"/{rest}"


def links(url: str) -> list[str]:
    """Cut a chained URL, such as `zip://a.txt::s3://bucket/all.zip`, into its links."""
    return re.split(f"::(?={_SCHEME}(?:://|::))", url)


def parts_of(link: str) -> tuple[str, str, str, str]:
    """Return `scheme://`, `user:password@`, the host and path, and `?query`. Any may be empty."""
    scheme, mark, rest = link.partition("://")
    if not mark:
        return "", "", link, ""
    user = re.match(_MONGODB_USER if is_mongodb(link) else _USER, rest)
    if user and is_azure(link) and ":" not in user[0]:
        user = None  # In `container@account`, both say where the file is.
    rest = rest[user.end() :] if user else rest
    # Away from the web, a question mark that sets nothing is a glob's.
    has_no_globs = is_web(link) or is_mongodb(link)
    query = re.search(r"(?s)\?.*" if has_no_globs else r"(?s)\?[^/?]*=.*", rest)
    end = query.start() if query else len(rest)
    return scheme + mark, user[0] if user else "", rest[:end], rest[end:]


def is_web(link: str) -> bool:
    return link.lower().startswith(("http://", "https://"))


def is_s3(link: str) -> bool:
    return link.lower().startswith(("s3://", "s3a://", "s3n://"))


def is_azure(link: str) -> bool:
    return link.lower().startswith(("abfs://", "abfss://", "az://"))


def is_mongodb(link: str) -> bool:
    return link.lower().startswith(("mongodb://", "mongodb+srv://"))


def bare(url: str) -> str:
    """Return one URL without its credentials and query strings."""
    return "::".join(scheme + place for scheme, _, place, _ in map(parts_of, links(url)))


def redacted(text: str) -> str:
    """Return text with every URL in it made bare, and Hadoop's storage secrets left out."""
    text = re.sub(r"(?i)(fs\.[\w.-]*(?:secret|key|password|token)[\w.-]*=)\S+", r"\1...", text)

    def replacement(match: re.Match[str]) -> str:
        address = match[0].rstrip("'\",:;)")
        listed = re.split(f",(?={_SCHEME}://)", address)
        return ",".join(map(bare, listed)) + match[0][len(address) :]

    return re.sub(r"[A-Za-z][A-Za-z0-9+.-]{0,30}://\S+", replacement, text)


def redacted_about(text: str, url: str) -> str:
    """Also hide url's credentials where text repeats them out of place, as drivers' errors do."""
    from urllib.parse import quote, unquote

    secrets: set[str] = set()
    for _, user, _, query in map(parts_of, links(url)):
        name, _, password = user[:-1].partition(":")
        secrets |= {user[:-1], query[1:], password or name, *password.split("/")[:1]}
        values = (pair.split("=", 1)[-1] for pair in query[1:].split("&"))
        secrets |= {value for value in values if len(value) > 3}
    spellings = {form for each in secrets for form in (each, unquote(each), quote(each, safe=""))}
    text = redacted(text.replace(url, bare(url)))
    for secret in sorted(filter(None, spellings), key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return text


class Url(os.PathLike[str]):
    """Prints bare. Only `os.fspath` gives its credentials."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __fspath__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return bare(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | Url) and os.fspath(other) == self._text

    def __hash__(self) -> int:
        return hash(self._text)
