"""Race aiomr against what a user would type instead, and check that the outputs agree."""

import argparse
import math
import os
import shutil
import signal
import sys
import tempfile
import textwrap
from pathlib import Path

from bench import BenchError, measure, report
from bench.cases import GROUPS
from bench.contenders import (
    AIOMR,
    CHECKOUT,
    Case,
    Place,
    against,
    command_line,
    quote,
    ready_checkout,
)
from bench.dask_cluster import Cluster
from bench.datasets import DATA_DIR, DISK_DIR, prepare

SMALL_SCALE = 0.05
CHOICES = {case.name: [case] for cases in GROUPS.values() for case in cases} | GROUPS


def scale(text: str) -> float:
    number = SMALL_SCALE if text == "small" else float(text)
    if not 0 < number < math.inf:
        raise ValueError(text)
    return number


def parse_arguments() -> argparse.Namespace:
    listing = (f"{name}: {', '.join(c.name for c in cases)}" for name, cases in GROUPS.items())
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        epilog="\n".join(
            textwrap.fill(line, subsequent_indent="  ", break_on_hyphens=False) for line in listing
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    ram, disk = DATA_DIR, DISK_DIR
    usual = ["headline", "scaling"] if len(measure.CPUS) > 2 else ["headline"]
    add = parser.add_argument
    add("names", nargs="*", default=usual, metavar="NAME|GROUP", help=f"default: {usual}")
    add("--scale", type=scale, default=1.0, help=f"of the input sizes; 'small' is {SMALL_SCALE}")
    add("--repeat", type=int, default=5, metavar="N", help="rounds of all contenders (default: 5)")
    add("--seed", type=int, default=1, metavar="N", help="for the inputs (default: 1)")
    add("--json", type=Path, metavar="FILE", help="save the results here too")
    add("--print", action="store_true", help="show the commands instead of running them")
    add("--data-dir", type=Path, default=ram, metavar="DIR", help=f"in RAM (default: {ram})")
    add("--disk-dir", type=Path, default=disk, metavar="DIR", help=f"on disk (default: {disk})")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--only-aiomr", action="store_true", help="skip the peers and the floor")
    only.add_argument("--only-peers", action="store_true", help="skip aiomr")
    only.add_argument(
        "--against",
        type=os.path.realpath,
        metavar="DIR",
        help="race the aiomr of this other built checkout, as the only peer",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in CHOICES]:
        parser.error(f"no case or group is called {unknown[0]!r}; --help lists them")
    if arguments.repeat < 1 or arguments.seed < 0:
        parser.error("--repeat must be at least 1, and --seed at least 0")
    if arguments.against:
        try:
            ready_checkout(Path(arguments.against))
            ready_checkout(CHECKOUT)
        except BenchError as error:
            parser.error(str(error))
    return arguments


def set_up(case: Case, arguments: argparse.Namespace) -> tuple[Place, dict[str, str]]:
    """Generate the case's input. Return where it runs, and each contender's command."""
    folder = (arguments.disk_dir if case.data.on_disk else arguments.data_dir).resolve()
    work = folder / f"run-{os.getpid()}"
    source = prepare(case.data, folder, arguments.scale, arguments.seed)
    place = Place(source, work / "output", work / "scratch", case.cores or len(measure.CPUS))
    contenders = [] if arguments.only_peers else [AIOMR]
    contenders += [] if arguments.only_aiomr else case.peers
    return place, {each.name: command_line(each, case, place, measure.CPUS) for each in contenders}


def print_commands(case: Case, arguments: argparse.Namespace) -> None:
    place, commands = set_up(case, arguments)
    for name, command in commands.items():
        print(f"\n# {case.name}: {name}")
        print(f"rm -rf {quote(place.output)}; mkdir -p {quote(place.scratch)}")
        print(f"(export LC_ALL=C; unset {' '.join(measure.UNSET)}; {command})")


def run_case(case: Case, arguments: argparse.Namespace) -> report.Result:
    if case.cluster:
        arguments.disk_dir.mkdir(exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=arguments.disk_dir) as folder,
            Cluster(Path(folder), case.cluster) as cluster,
        ):
            cluster.fill(2)
            flags = (*case.flags, f"--cluster={cluster.address}")
            return run_case(case._replace(cluster="", flags=flags), arguments)
    place, commands = set_up(case, arguments)
    try:
        runs = measure.race(case, place, commands, arguments.repeat)
        wants_floor = case.floor and not arguments.only_aiomr
        floor = measure.floor_seconds(case, place) if wants_floor else None
    finally:
        shutil.rmtree(place.output.parent, ignore_errors=True)
    files = place.input.iterdir() if place.input.is_dir() else [place.input]
    return report.Result(case, sum(file.stat().st_size for file in files), runs, floor)


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `--print | head` ends quietly.
    arguments = parse_arguments()
    print(f"# {report.MACHINE}; inputs are kept in {arguments.data_dir} and {arguments.disk_dir}")
    if arguments.against:
        print(f"# aiomr is {CHECKOUT}; the other is {arguments.against}")
    results, failed = [], False
    for case in (case for name in arguments.names for case in CHOICES[name]):
        sys.stdout.flush()
        try:
            if arguments.against:
                case = against(case, Path(arguments.against))
            if arguments.print:
                print_commands(case, arguments)
            else:
                results.append(run_case(case, arguments))
                report.print_result(results[-1])
        except (BenchError, OSError) as error:
            print(f"\n{case.name} FAILED: {error}", file=sys.stderr)
            failed = True
    report.print_scaling(results)
    report.print_mean("pipelines", [each for each in results if each.case in GROUPS["pipelines"]])
    if arguments.json:
        settings = {
            name: getattr(arguments, name) for name in ("scale", "repeat", "seed", "against")
        }
        report.write_json(arguments.json, results, **settings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
