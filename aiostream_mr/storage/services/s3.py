"""S3, through s3fs."""

from collections.abc import Callable
from typing import Any

from aiostream_mr.blocks import MIB
from aiostream_mr.storage.remote import Info, Store, doubled_slash, in_parallel

COPY_BLOCK_BYTES = 128 * MIB
MOST_BLOCKS = 10_000  # S3's limit for one object.


class S3Store(Store):
    def _list(self, key: str) -> list[Info]:
        listing = super()._list(key)
        if any((info["name"], info["type"]) == (f"{key}/", "directory") for info in listing):
            raise doubled_slash(key)
        return listing

    def _copy(self, source: str, target: str, size: int) -> None:
        """s3fs copies blocks of one size, one at a time, and runs out of them at 488 GiB."""
        if size <= COPY_BLOCK_BYTES:
            return super()._copy(source, target, size)
        block = max(COPY_BLOCK_BYTES, -(-size // MOST_BLOCKS))
        upload = _address(target)
        upload["UploadId"] = self._ask("create_multipart_upload", **upload)["UploadId"]

        def copy_block(start: int) -> dict[str, Any]:
            number = start // block + 1
            answer = self._ask(
                "upload_part_copy",
                **upload,
                PartNumber=number,
                CopySource=_address(source),
                CopySourceRange=f"bytes={start}-{min(size, start + block) - 1}",
            )
            return {"PartNumber": number, "ETag": answer["CopyPartResult"]["ETag"]}

        blocks = in_parallel(copy_block, range(0, size, block))
        self._ask("complete_multipart_upload", **upload, MultipartUpload={"Parts": blocks})

    def abort_uploads(self, folder: str, is_ours: Callable[[str], bool]) -> None:
        bucket, _, prefix = folder.partition("/")
        found = self._ask("list_multipart_uploads", Bucket=bucket, Prefix=prefix and f"{prefix}/")
        for upload in found.get("Uploads", []):
            if is_ours(key := f"{bucket}/{upload['Key']}"):
                self._ask("abort_multipart_upload", **_address(key), UploadId=upload["UploadId"])

    def _ask(self, operation: str, **parameters: Any) -> Any:
        return self.call(self.fs.call_s3, operation, **parameters)


def _address(key: str) -> dict[str, str]:
    bucket, _, name = key.partition("/")
    return {"Bucket": bucket, "Key": name}
