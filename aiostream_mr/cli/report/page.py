"""The report as one page, with no script and nothing to fetch."""

import math
from collections.abc import Iterable, Iterator, Sequence

from aiostream_mr.cli.report import charts
from aiostream_mr.cli.report.charts import Facts, text
from aiostream_mr.cli.terminal import count_text, duration_text, size_text

MOST_ROWS, MOST_TASK_ROWS = 300, 5
STYLE = """
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1c2330; --soft: #626c7d;
  --rule: #e3e6ec; --map: #2f7fd1; --reduce: #8a5cd0; --failed: #d93a3a; --good: #178a5b;
  --warm: #c77d0a }
@media (prefers-color-scheme: dark) { :root { --page: #12151b; --card: #1b2029; --ink: #e4e8ef;
  --soft: #98a2b3; --rule: #2d3441; --good: #3fbf8a; --failed: #f26363 } }
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 1120px; padding: 28px 20px; background: var(--page);
  color: var(--ink); font: 14px/1.5 system-ui, sans-serif }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 15px; margin: 0 0 10px }
h1.succeeded b { color: var(--good) } h1.failed b { color: var(--failed) }
h1.interrupted b { color: var(--warm) }
header p, .note, th, dt { color: var(--soft); font-weight: 400 } p { margin: 4px 0 }
main { display: grid; grid-template-columns: 1fr 1fr; gap: 14px; margin-top: 18px }
section, dl div { background: var(--card); border: 1px solid var(--rule); border-radius: 10px;
  padding: 14px 18px; min-width: 0; overflow-x: auto }
section, dl { grid-column: 1 / -1 } @media (min-width: 800px) { .half { grid-column: auto } }
.error { border-left: 4px solid var(--failed) } .hints { border-left: 4px solid var(--warm) }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 14px;
  margin: 0 } dd { margin: 0; font-size: 21px; font-weight: 600 }
table { width: 100%; border-collapse: collapse } tr + tr { border-top: 1px solid var(--rule) }
td, th { padding: 4px 14px 4px 0; text-align: left; vertical-align: top }
td.n, th.n { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
td.w { white-space: nowrap }
pre, td.t { font: 12.5px/1.7 ui-monospace, monospace; white-space: pre-wrap; margin: 0;
  overflow-wrap: anywhere } .log { max-height: 380px; overflow-y: auto }
.chart { padding: 8px 16px 24px 72px } svg { overflow: visible; display: block }
text { fill: var(--soft); font-size: 11px } line { stroke: var(--rule) }
rect { rx: 2px; fill: var(--is); stroke: var(--card); stroke-width: .5 }
rect.failed { stroke: none } rect:hover { opacity: .7 }
.map { --is: var(--map) } .reduce { --is: var(--reduce) } .failed { --is: var(--failed) }
.stopped { --is: #9aa3b2 } .cores { --is: var(--good) } .memory_bytes { --is: var(--warm) }
path { fill: var(--is); fill-opacity: .2; stroke: var(--is); stroke-width: 1.5;
  vector-effect: non-scaling-stroke }
i { display: inline-block; width: 10px; height: 10px; border-radius: 2px; margin: 0 6px 0 14px;
  background: var(--is) } .legend { text-align: right; margin-top: -30px }
"""


def page(facts: Facts) -> str:
    title = f"{facts['outcome']} after {duration_text(facts['seconds'])}"
    names = [*(step["job_id"] for step in facts["steps"]), f"aiomr {facts['version']}"]
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>aiomr: job {title}</title><style>{STYLE}</style></head>
<body><header><h1 class="{facts["outcome"]}">Job <b>{title.replace(" ", "</b> ", 1)}</h1>
<p>{text(" · ".join(names))}</p></header>
<main>{"".join(_sections(facts))}</main></body></html>
"""


def _sections(facts: Facts) -> Iterator[str]:
    is_chain = len(facts["settings"]) > 1
    phases = [
        {**phase, "step": f"step {step['number']} " * is_chain}
        for step in facts["steps"]
        for phase in step["phases"]
    ]
    attempts = [{**each, "step": phase["step"]} for phase in phases for each in phase["attempts"]]
    if facts["error"]:
        yield _section("Error", f"<pre>{text(facts['error'])}</pre>", "error")
    yield _totals(facts, phases)
    if facts["hints"]:
        hints = "".join(f"<p>{text(hint[0].upper() + hint[1:])}</p>" for hint in facts["hints"])
        yield _section("What would help", hints, "hints")
    if attempts:
        yield from _over_time(facts, attempts)
        yield _section("Phases", _phases(phases), "half")
        yield _section("Slowest tasks", _slowest(attempts), "half")
    if failed := [attempt for attempt in attempts if attempt["outcome"] == "failed"]:
        rows = [(a["step"] + a["task"], a["attempt"] + 1, a["reason"], a["source"]) for a in failed]
        yield _section("Failed attempts", _table("task:w attempt:n why:t input:t", rows, 20))
    for step in facts["steps"]:
        yield from _shuffle(step, f", step {step['number']}" * is_chain)
    counters = [
        (group, name, f"{value:,}")
        for group, values in facts["counters"].items()
        for name, value in values.items()
    ]
    yield _section("Counters", _table("group:t name:t value:n", counters), "half")
    for number, settings in enumerate(facts["settings"], 1):
        title = f"Settings, step {number}" if is_chain else "Settings"
        yield _section(title, _table("name:w value:t", settings.items()), "half")
    if facts["stderr"]:
        lines = (f"{line['at']:7.2f}  [{line['from']}] {line['text']}" for line in facts["stderr"])
        log = text("\n".join(lines))
        title = "Stderr: the first and last lines" if facts["stderr_is_cut"] else "Stderr"
        yield _section(title, f'<pre class="log">{log}</pre>')


def _totals(facts: Facts, phases: Sequence[Facts]) -> str:
    totals = {
        "Read": size_text(phases[0]["bytes_in"] if phases else 0),
        "Written": size_text(phases[-1]["bytes_out"] if phases and not facts["error"] else 0),
        "Tasks done": f"{sum(phase['tasks_done'] for phase in phases):,}",
        "CPU time": duration_text(facts["cpu_seconds"]),
        "Peak memory": size_text(facts["peak_memory_bytes"]),
        "Spilled": size_text(sum(step["spilled_bytes"] for step in facts["steps"])),
    }
    cards = (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in totals.items())
    return f"<dl>{''.join(cards)}</dl>"


def _over_time(facts: Facts, attempts: Sequence[Facts]) -> Iterator[str]:
    seconds, samples = facts["seconds"], facts["usage"]
    kinds = "".join(f'<i class="{k}"></i>{k}' for k in ("map", "reduce", "failed", "stopped"))
    legend = f'<p class="note legend">{kinds}</p>'
    yield _section("Task timeline", legend + charts.timeline(attempts, seconds))
    cores = max(1, math.ceil(max(sample["cores"] for sample in samples) - 0.1))
    yield _section("CPU", charts.over_time(samples, "cores", cores, seconds, "{:.0%}".format))
    peak = facts["peak_memory_bytes"] or 1
    yield _section("Memory", charts.over_time(samples, "memory_bytes", peak, seconds, size_text))


def _phases(phases: Sequence[Facts]) -> str:
    rows = [
        (
            phase["step"] + phase["name"],
            duration_text(phase["seconds"]),
            f"{phase['tasks_done']:,}",
            size_text(phase["bytes_in"]),
            size_text(phase["bytes_out"]),
        )
        for phase in phases
    ]
    return _table("phase:w time:n tasks:n in:n out:n", rows)


def _slowest(attempts: Sequence[Facts]) -> str:
    slowest = sorted(attempts, key=lambda attempt: -attempt["seconds"])[:MOST_TASK_ROWS]
    rows = [(a["step"] + a["task"], duration_text(a["seconds"]), _where(a)) for a in slowest]
    return _table("task:w time:n input:t", rows)


def _where(attempt: Facts) -> str:
    worker = f", on worker {attempt['worker']}" if attempt["worker"] else ""
    return f"{attempt['source']}{worker}"


def _shuffle(step: Facts, suffix: str) -> Iterator[str]:
    if not (shares := step["partition_shares"]):
        return
    done = [a for a in step["phases"][-1]["attempts"] if a["outcome"] == "done"]
    sizes = {a["task"]: a["bytes_in"] for a in done if a["task"].startswith("reduce")}
    if len(sizes) == len(shares):
        chart = charts.partitions([size for _, size in sorted(sizes.items())], size_text)
        note = "what each reducer read"
    else:
        chart, note = charts.partitions(shares, "{:.1%}".format), "estimated shares of the work"
    note = f'<p class="note">{count_text(len(shares), "partition")}: {note}</p>'
    yield _section(f"Partition sizes{suffix}", chart + note, "half")
    keys = [(key["key"], f"about {key['share']:.0%}") for key in step["largest_keys"]]
    yield _section(
        f"Largest keys{suffix}, estimated from a sample", _table("key:t share:n", keys), "half"
    )


def _section(title: str, body: str, kind: str = "") -> str:
    return f'<section class="{kind}"><h2>{title}</h2>{body}</section>\n'


def _table(columns: str, rows: Iterable[Sequence[object]], most: int = MOST_ROWS) -> str:
    """Each of `columns` is a heading and a style: n for a number, t for text, w for a word."""
    if not (rows := list(rows)):
        return '<p class="note">None</p>'
    styles = dict(column.split(":") for column in columns.split())
    lines = ["".join(f'<th class="{style}">{name}</th>' for name, style in styles.items())]
    for row in rows[:most]:
        cells = zip(styles.values(), row, strict=True)
        lines.append("".join(f'<td class="{style}">{text(cell)}</td>' for style, cell in cells))
    rest = f'<p class="note">and {len(rows) - most:,} more</p>' if len(rows) > most else ""
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>{rest}"
