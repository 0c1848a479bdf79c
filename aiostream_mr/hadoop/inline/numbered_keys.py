"""Where a program chooses the partition, a shuffled key comes behind that number, big-endian."""

from typing import Final

PARTITION_BYTES: Final = 4
