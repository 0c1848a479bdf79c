"""HDFS, through fsspec's wrapper of pyarrow."""

from aiostream_mr.storage.remote import Store


class HdfsStore(Store):
    def read(self, key: str, start: int, end: int) -> bytes:
        """The wrapper's `cat_file` opens a stream that cannot seek, or ignores the range."""

        def request() -> bytes:
            with self.fs.open(key, "rb") as file:
                file.seek(start)
                return bytes(file.read(end - start))

        return bytes(self.call(request))
