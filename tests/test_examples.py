import gzip
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
SAMPLE = EXAMPLES / "wordcount" / "sample.txt"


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
    text = SAMPLE.read_text()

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


def rows(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def test_the_join_pairs_each_order_with_its_customer(tmp_path):
    names = dict(rows(EXAMPLES / "join" / "customers.tsv"))
    orders = rows(EXAMPLES / "join" / "orders.tsv")
    joined = [f"{names[who]}\t{order}\t{item}" for order, who, item in orders if who in names]

    assert len(joined) < len(orders)
    assert sorted(run_example("join", tmp_path).splitlines()) == sorted(joined)


def test_the_inverted_index_lists_each_document_once(tmp_path):
    index = {}
    for path in sorted((EXAMPLES / "inverted_index" / "documents").iterdir()):
        for word in set(re.findall("[a-z]+", path.read_text().lower())):
            index.setdefault(word, []).append(path.name)

    expected = table({word: ",".join(names) for word, names in index.items()})
    assert run_example("inverted_index", tmp_path) == expected


def test_the_chain_finds_the_most_common_words(tmp_path):
    counts = Counter(re.findall("[a-z]+", SAMPLE.read_text().lower()))
    top = sorted(counts, key=lambda word: (-counts[word], word))[:5]

    assert run_example("chain", tmp_path) == "".join(f"{counts[word]}\t{word}\n" for word in top)


def test_the_web_service_counts_an_upload(tmp_path):
    assert run_example("web_service", tmp_path) == table(Counter(SAMPLE.read_text().split()))


def test_the_fastapi_service_counts_long_words(tmp_path):
    words = [word for word in SAMPLE.read_text().split() if len(word) >= 4]

    assert run_example("fastapi_service", tmp_path) == table(Counter(words))


def test_pagerank_converges(tmp_path):
    links = rows(EXAMPLES / "pagerank" / "links.tsv")
    degrees = Counter(page for page, _ in links)
    ranks = dict.fromkeys(degrees, 1.0)
    for _ in range(200):
        ranks = {
            page: 0.15 + 0.85 * sum(ranks[a] / degrees[a] for a, b in links if b == page)
            for page in ranks
        }

    found = dict(line.split("\t") for line in run_example("pagerank", tmp_path).splitlines())
    assert {page: float(rank) for page, rank in found.items()} == pytest.approx(ranks, abs=0.01)


def test_scoring_takes_the_mean_for_each_product(tmp_path):
    assert run_example("scoring", tmp_path) == table({"kettle": 1.0, "lamp": 1.0, "toaster": -0.5})
