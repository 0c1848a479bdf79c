"""The verdicts of `aiomr check`, as text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from aiostream_mr.check.checker import Verdict
from aiostream_mr.check.runner import Outcome
from aiostream_mr.check.variation import Subject
from aiostream_mr.cli.terminal import count_text
from aiostream_mr.shuffle.order.missing_fields import LIKELY_SEPARATORS

EXAMPLE_LINES, EXAMPLE_BYTES = 3, 160
TITLES = {
    "repeat": "same run twice",
    "splits": "other splits",
    "packing": "packed files",
    "order": "value order",
    "combiner": "combiner",
    "reducers": "several reducers",
}
CAUSES = {
    "repeat": "the job is not repeatable: it uses chance, the time, or state that outlives a task",
    "splits": "the mapper does not treat each line alone: it may skip a header, count lines, "
    "or read records of several lines",
    "packing": "the mapper skips a header, or needs the name of its input file",
    "order": "the job relies on the order of a key's values. aiomr sorts them as bytes, "
    "but MapReduce promises no order",
    "combiner": "combining changes the answer, as an average of averages or a count of counts does",
    "reducers": "the reducer carries something from key to key, such as a total or a top ten",
}
FIXES = {
    "repeat": "seed random numbers and leave out times, then check again",
    "combiner": "pass on partial results in the mapper's format, such as a sum and a count, "
    "or drop the combiner",
}


def report(subject: Subject, verdicts: Sequence[Verdict]) -> Iterator[str]:
    sample = subject.sample
    files = f"{len(sample.excerpts)} of {count_text(sample.input_file_count, 'file')}"
    yield f"Checked {count_text(sample.record_count, 'record')} from the start of {files}.\n"
    for verdict in verdicts:
        yield f"{TITLES[verdict.kind] + ':':<18}{_summary(verdict)}"
        if verdict.reference and verdict.varied:
            cause, fix = CAUSES[verdict.kind], (FIXES | subject.fixes).get(verdict.kind)
            if verdict.kind == "reducers" and (
                seen := _missing_separator(subject, verdict.reference, verdict.varied)
            ):
                cause = "the records lack the job's separator, so one key's lines were parted"
                fix = f"they seem to have {seen}, or print a tab after each key"
            details = [
                *_difference(verdict.reference, verdict.varied),
                *_records_involved(subject, verdict.kind, verdict.reference, verdict.varied),
                f"likely cause: {cause}",
            ]
            if verdict.status == "found" or cause != CAUSES[verdict.kind]:
                details.append(f"fix: {fix}")
            yield from (f"    {line}" for line in details)
    yield f"\n{_about_auto(verdicts)}"
    if any(verdict.status == "untested" for verdict in verdicts):
        yield "The sample was too small to show everything: try more input, or a larger --sample."
    found = sum(verdict.status == "found" for verdict in verdicts)
    yield f"{count_text(found, 'finding')}." if found else "No findings."


def _missing_separator(subject: Subject, reference: Outcome, varied: Outcome) -> str | None:
    """Find a separator by which a key went to two reducers, and its output changed."""
    partitions = [list(map(subject.shown, records)) for records in varied.trial.partitions]
    if any(subject.job.field_separator in line for lines in partitions for line in lines):
        return None
    changed = b"\n".join(varied.lines - reference.lines)
    for mark, advice in LIKELY_SEPARATORS.items():
        keys = Counter(
            key
            for lines in partitions
            for key in {line.partition(mark)[0] for line in lines if mark in line}
        )
        if any(count > 1 and changed.count(key) > 1 for key, count in keys.items() if key):
            return advice
    return None


def _summary(verdict: Verdict) -> str:
    if verdict.varied:
        effect = f"the {'job fails' if verdict.varied.failure else 'result changes'}"
        if verdict.status == "found":
            return f"FOUND: {effect} {verdict.detail}"
        return f"note: {effect} {verdict.detail}, which this job's settings rule out"
    return {
        "ok": "ok",
        "rounding": "ok, apart from floating-point rounding",
        "untested": f"not shown: in the sample, {verdict.detail}",
        "unused": f"does not apply: {verdict.detail}",
        "protected": f"note: {verdict.detail}",
    }[verdict.status]


def _about_auto(verdicts: Sequence[Verdict]) -> str:
    statuses = {verdict.kind: verdict.status for verdict in verdicts}
    match statuses.get("reducers"):
        case None:
            return (
                "--reducers auto cannot be judged, nor can the rest, until the job is repeatable."
            )
        case "untested":
            return "--reducers auto cannot be judged from this sample."
        case "unused":
            return "--reducers auto is not needed: the job is map-only."
        case "found" | "protected":
            return "--reducers auto is not safe."
    return "--reducers auto is safe, as far as this sample shows."


def _difference(reference: Outcome, varied: Outcome) -> Iterator[str]:
    if varied.failure:
        yield from str(varied.failure).splitlines()
        return
    for label, one, other in (("before", reference, varied), ("after", varied, reference)):
        lines = sorted((one.lines - other.lines).elements())
        yield from _listed(f"output only {label} the change", lines)


def _records_involved(
    subject: Subject, kind: str, reference: Outcome, varied: Outcome
) -> Iterator[str]:
    if kind in ("splits", "packing"):
        pieces = [piece for split in varied.trial.variation.plan for piece in split.pieces]
        later = [piece for piece in pieces if piece.start] if kind == "splits" else pieces[1:]
        firsts = (record for piece in later for record in subject.sample.records_of(piece)[:1])
        lines = [subject.shown(record, is_input=True) for record in firsts]
        yield from _listed("input just after a boundary", lines)
    elif kind in ("order", "combiner") and not varied.failure:
        changed = (reference.lines - varied.lines) + (varied.lines - reference.lines)
        words = {word for line in changed for word in (*line.split(b"\t"), *line.split())}
        records = [record for records in varied.trial.partitions for record in records]
        if keys := words.intersection(map(subject.key_of, records)):
            key = min(keys)
            lines = [subject.shown(record) for record in records if subject.key_of(record) == key]
            yield from _listed(f"the reducer's input for key {_text(key)}, after it", lines)


def _listed(title: str, lines: Sequence[bytes]) -> Iterator[str]:
    if lines:
        yield f"{title} ({count_text(len(lines), 'line')}):"
        yield from (f"  {_text(line)}" for line in lines[:EXAMPLE_LINES])


def _text(line: bytes) -> str:
    text = line[:EXAMPLE_BYTES].decode(errors="backslashreplace").replace("\n", "\\n")
    return text + "..." * (len(line) > EXAMPLE_BYTES)
