"""Index pages and Content-Encoding, against a server on loopback."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import aiomr, parts

from aiostream_mr.errors import InputError
from aiostream_mr.hadoop.paths import find_input_files
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.storage.reading import read_file

ENCODED = {"Content-Encoding": "gzip"}
PACKED = gzip.compress(b"a\n") + gzip.compress(b"b\n")


class Pages(BaseHTTPRequestHandler):
    def do_HEAD(self):
        pages = self.server.pages
        status, (body, headers) = 200, pages.get(self.path, (b"", {}))
        if f"{self.path}/" in pages:
            status, headers = 301, {"Location": f"{self.path}/"}
        elif self.path not in pages:
            status = 404
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def site(here):
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.pages, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def index(*links):
    page = "".join(f'<a href="{link}">link</a>' for link in links)
    return page.encode(), {"Content-Type": "text/html"}


def contents(files):
    stop = threading.Event()
    return [b"".join(map(bytes, read_file(file, 0, None, stop))) for file in files]


def with_hadoop_rules(patterns, folder):
    return find_input_files(patterns, folder, Properties({}))


@pytest.mark.parametrize("find", [find_inputs, with_hadoop_rules])
@pytest.mark.parametrize("pattern", ["d/", "d", "d/*"])
def test_a_folder_is_the_files_that_its_page_links_to(site, find, pattern):
    paths = ["/d/a", "/d/b?dl=1&sig=secret", "/d/c%20c", "/d/e", "/d/f"]
    site.pages = {path: (path.encode(), {}) for path in paths}
    site.pages["/d/"] = index(
        *("./a", "a#end", "a?view", "b?dl=1&amp;sig=secret", "c c", "c%20c", "/d/e"),
        *(f"{site.url}/d/../d/f", "#top", "?C=N", ".", "..", "index.html", "/other"),
        *("mailto:me@example.invalid", "//example.invalid/d/g", "http://["),
    )
    files = find([f"{site.url}/{pattern}"], ".")
    assert contents(files) == [path.encode() for path in paths]
    assert [file.name for file in files] == [site.url + path.partition("?")[0] for path in paths]


def test_a_subfolder_may_be_linked_without_its_slash(site):
    site.pages = {"/": index("s"), "/s/": index("t"), "/s/t/": index("a"), "/s/t/a": (b"a", {})}
    for pattern in ("**", "*/*/a"):
        assert contents(find_inputs([f"{site.url}/{pattern}"], ".")) == [b"a"]


@pytest.mark.parametrize("find", [find_inputs, with_hadoop_rules])
@pytest.mark.parametrize(
    ("links", "problem"),
    [
        (["#top", "../"], "is not an index page that links to files"),
        (["get?f=1", "get?f=2"], "get: is linked with several queries"),
        (["sub/a"], "sub: is a subfolder"),
        (["gone"], "gone: no such file"),
    ],
)
def test_a_page_that_cannot_be_read_in_full_is_an_error(site, find, links, problem):
    site.pages["/d/"] = index(*links)
    with pytest.raises(InputError, match=problem):
        find([f"{site.url}/d/"], ".")


def test_a_content_encoding_is_undone_unless_it_is_the_file_itself(site):
    bodies = {"/stored.gz": PACKED, "/twice.gz": gzip.compress(PACKED), "/plain.txt": PACKED}
    site.pages = {path: (body, ENCODED) for path, body in bodies.items()}
    urls = [site.url + path for path in bodies]
    assert contents(find_inputs(urls, ".")) == [PACKED, PACKED, b"a\nb\n"]
    aiomr("streaming", "-input", ",".join(urls), "-output", "out", "-mapper", "cat")
    assert parts()[0].split() == [b"a"] * 3 + [b"b"] * 3


def test_an_encoded_file_that_is_cut_short_is_an_error(site):
    site.pages["/cut.txt"] = PACKED[:-3], ENCODED
    with pytest.raises(InputError, match=r"cut\.txt.*gzip"):
        contents(find_inputs([f"{site.url}/cut.txt"], "."))
