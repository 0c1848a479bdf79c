"""Azure's blobs, through adlfs and the Azure client that it holds."""

import time
from importlib import import_module
from typing import Any

from aiostream_mr.storage.remote import Info, RemoteError, Store, doubled_slash

COPY_POLL_SECONDS = 0.5
_FOLDER_MARKS = ("hdi_isfolder", "Hdi_isfolder", "is_directory")  # In a blob's metadata.


class AzureStore(Store):
    def _list(self, key: str) -> list[Info]:
        """adlfs leaves out names with `//`, and all of a folder that has a blob of its name."""
        container, _, prefix = f"{key}/".partition("/")
        if not container:
            return super()._list(key)

        async def request() -> list[Any]:
            client = self.fs.service_client.get_container_client(container)
            return [blob async for blob in client.walk_blobs(prefix, include=["metadata"])]

        blobs = self.run(request)
        if any(blob.name == f"{prefix}/" for blob in blobs):
            raise doubled_slash(key)
        return [_info(container, blob) for blob in blobs]

    def read(self, key: str, start: int, end: int) -> bytes:
        """adlfs lets the client decode each range of a blob that has a Content-Encoding."""
        version = import_module("azure.storage.blob").__version__.split(".")
        if (int(version[0]), int(version[1])) < (12, 26):  # It refuses `decompress`.
            return super().read(key, start, end)

        async def request() -> Any:
            download = await self._blob(key).download_blob(start, end - start, decompress=False)
            return await download.readall()

        return bytes(self.run(request))

    def _copy(self, source: str, target: str, size: int) -> None:
        """adlfs only starts the copy, and the target may show its full size before the end."""
        super()._copy(source, target, size)
        while (copy := self.run(self._blob(target).get_blob_properties).copy).status == "pending":
            time.sleep(COPY_POLL_SECONDS)
        if copy.status != "success":
            raise RemoteError(f"the copy to {target} ended as {copy.status}")

    def _blob(self, key: str) -> Any:
        return self.call(self.fs.service_client.get_blob_client, *key.split("/", 1))


def _info(container: str, blob: Any) -> Info:
    name, metadata = f"{container}/{blob.name}", blob.get("metadata") or {}
    if name.endswith("/") or "true" in map(metadata.get, _FOLDER_MARKS):
        return {"name": name, "type": "directory"}
    return {"name": name, "type": "file", "size": blob.size, "etag": blob.etag}
