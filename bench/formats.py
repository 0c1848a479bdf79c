"""What each of Hadoop's formats costs beside text, in map-only jobs that write and read it."""

import shlex
import shutil
import statistics
import tempfile
from pathlib import Path

from bench.cases import SESSIONS
from bench.contenders import find
from bench.datasets import DATA_DIR, prepare
from bench.measure import execute

TEXT, SEQUENCE = "-inputformat KeyValueTextInputFormat", "-inputformat SequenceFileInputFormat"
TO_SEQUENCE = "-outputformat SequenceFileOutputFormat"
BLOCKS = f"{TO_SEQUENCE} -Dmapred.output.compression.type=BLOCK"


def codec(name: str) -> str:
    return f"-Dmapred.output.compress=true -Dmapred.output.compression.codec={name}Codec"


# How each is written, and how it is read. Typed bytes pass through `cat` on the way.
FORMATS = {
    "text": ("", TEXT),
    **{name.lower(): (codec(name), TEXT) for name in ("Gzip", "ZStandard", "Snappy", "Lz4")},
    "sequence": (TO_SEQUENCE, SEQUENCE),
    "sequence, snappy blocks": (f"{BLOCKS} {codec('Snappy')}", SEQUENCE),
    "sequence, deflated records": (f"{TO_SEQUENCE} {codec('Default')}", SEQUENCE),
    "typed bytes": (f"{TO_SEQUENCE} -io typedbytes -mapper cat", SEQUENCE),
}


def seconds(source: Path, target: Path, flags: str) -> float:
    words = [find("aiomr"), "streaming", "-input", source, "-output", target, "-reducer", "NONE"]
    walls = []
    for _ in range(3):
        shutil.rmtree(target, ignore_errors=True)
        walls.append(execute(f"{shlex.join(map(str, words))} {flags}").wall_seconds)
    return statistics.median(walls)


def main() -> None:
    source, plain = prepare(SESSIONS, DATA_DIR, 0.5, 1), None
    with tempfile.TemporaryDirectory(dir=DATA_DIR) as folder:
        written, back = Path(folder, "written"), Path(folder, "back")
        for name, (writing, reading) in FORMATS.items():
            times = seconds(source, written, f"{TEXT} {writing}"), seconds(written, back, reading)
            # Hadoop numbers its tasks by size, so the parts may come back in another order.
            execute(f"sort {back}/part-* > {folder}/ours; sort {source} | cmp - {folder}/ours")
            plain = plain or times
            ratios = (
                f"{time:.2f} s ({time / base:.1f}x)"
                for time, base in zip(times, plain, strict=True)
            )
            print(f"{name:<28}write {next(ratios)}  read {next(ratios)}", flush=True)


if __name__ == "__main__":
    main()
