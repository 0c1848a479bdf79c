import gzip
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def run_example(name, folder):
    """Run it from another folder, with a relative output, and return the parts end to end."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = EXAMPLES / name / "run.sh"
    subprocess.run([script, "my output"], cwd=folder, env=os.environ | {"PATH": path}, check=True)
    output = folder / "my output"
    assert (output / "_SUCCESS").exists()
    return "".join(part.read_text() for part in sorted(output.glob("part-*")))


def table(values):
    return "".join(f"{key}\t{value}\n" for key, value in sorted(values.items()))


def test_word_count_counts_every_word(tmp_path):
    text = (EXAMPLES / "wordcount" / "sample.txt").read_text()

    assert run_example("wordcount", tmp_path) == table(Counter(re.findall("[a-z]+", text.lower())))


def test_max_temperature_ignores_missing_and_faulty_readings(tmp_path):
    generate = EXAMPLES / "max_temperature" / "generate.py"
    subprocess.run([sys.executable, generate, tmp_path / "readings"], check=True)
    archives = b"".join(path.read_bytes() for path in (tmp_path / "readings").iterdir())
    records = gzip.decompress(archives).decode().splitlines()
    good = [record for record in records if record[23] == "1" and record[18:23] != "+9999"]
    highest = {}
    for record in good:
        year, degrees = record[6:10], int(record[18:23]) / 10
        highest[year] = max(degrees, highest.get(year, degrees))

    assert len(highest) == 10 and len(good) < len(records)
    assert run_example("max_temperature", tmp_path) == table(highest)
