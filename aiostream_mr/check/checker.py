"""Chooses variations so that each differs from its reference in one thing, and judges them."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

from aiostream_mr.check.runner import Outcome, Runner
from aiostream_mr.check.variation import Subject, Variation
from aiostream_mr.engine.context import new_job_id
from aiostream_mr.errors import SettingsError
from aiostream_mr.flow.pool import POOL
from aiostream_mr.flow.steps import offload_waiting
from aiostream_mr.input.pieces import Split
from aiostream_mr.input.planning import Planning
from aiostream_mr.process.watchdog import Watchdog
from aiostream_mr.storage.scratch import Scratch

SEVERAL_REDUCERS = 2, 13
CUTS: tuple[Callable[[int], Iterable[int]], ...] = (
    lambda count: [count // 2],
    # Uneven, with neighbours, so that no length of multi-line record fits them all.
    lambda count: [1, count // 5, count // 5 + 1, count * 3 // 4],
)
Status: TypeAlias = Literal["ok", "rounding", "untested", "unused", "protected", "found"]


class Verdict(NamedTuple):
    kind: str
    status: Status
    detail: str = ""  # The change that made a difference, or why there is none to show.
    reference: Outcome | None = None
    varied: Outcome | None = None


class Change(NamedTuple):
    text: str
    reference: Variation
    varied: Variation
    is_possible: bool = True  # For the job with the settings that it has.


async def check(subject: Subject, most_records: int) -> list[Verdict]:
    """Raises a JobError if the job fails as it stands."""
    stop = threading.Event()
    with (
        POOL,
        Watchdog(f"aiomr-{new_job_id()}") as watchdog,
        closing(Scratch(subject.job.tmp_path, watchdog)) as scratch,
    ):
        planning = Planning(1, stop, lambda text: None, Counter(), scratch.new_path)
        await offload_waiting(partial(subject.take_sample, most_records, planning), stop.set)
        return await Checker(subject, Runner(subject, scratch)).verdicts()


class Checker:
    def __init__(self, subject: Subject, runner: Runner) -> None:
        self._subject, self._runner = subject, runner
        wanted, most = subject.job.reducers, SEVERAL_REDUCERS[-1]
        reducers = most if wanted == "auto" else min(wanted, most)
        self._given = Variation(subject.baseline, reducers, int(subject.has_combiner))

    async def verdicts(self) -> list[Verdict]:
        first = await self._runner.outcome(self._given)
        if first.failure:
            raise first.failure
        if unrepeatable := await self._repeat(first):
            return [unrepeatable]
        # Other changes move the cuts between reducers and what a combiner sees, so they are made
        # with one reducer and no combiner, if the job can run like that.
        single = await self._if_it_runs(self._given, reducers=min(1, self._given.reducers))
        bare = await self._if_it_runs(single, combinings=0)
        verdicts = [Verdict("repeat", "ok"), await self._splits(bare)]
        if self._subject.packs_files:
            verdicts.append(await self._packing(bare))
        verdicts += [
            await self._order(single, bare),
            await self._combiner(single),
            await self._reducers(single),
        ]
        # Two runs can agree by luck, or by falling in the same second.
        for verdict in verdicts:
            for outcome in filter(None, (verdict.reference, verdict.varied)):
                if unrepeatable := await self._repeat(outcome):
                    return [unrepeatable]
        return verdicts

    async def _repeat(self, first: Outcome) -> Verdict | None:
        again = await self._runner.run_afresh(first.trial.variation)
        if (first.failure and again.failure) or again.nearly_matches(first):
            return None
        if first.failure:
            first, again = again, first
        return Verdict("repeat", "found", "when nothing is changed", first, again)

    async def _if_it_runs(self, usual: Variation, **changes: int) -> Variation:
        simpler = usual._replace(**changes)  # type: ignore[arg-type]
        return usual if (await self._runner.outcome(simpler)).failure else simpler

    async def _judge(self, kind: str, changes: Iterable[Change]) -> Verdict:
        """Report the first change that matters."""
        verdict = Verdict(kind, "ok")
        for change in changes:
            reference = await self._runner.outcome(change.reference)
            varied = await self._runner.outcome(change.varied)
            if reference.failure or varied.matches(reference):
                continue
            if not varied.nearly_matches(reference):
                status: Status = "found" if change.is_possible else "protected"
                return Verdict(kind, status, change.text, reference, varied)
            verdict = Verdict(kind, "rounding")
        return verdict

    async def _splits(self, usual: Variation) -> Verdict:
        sample = self._subject.sample
        cuttable = list(filter(self._subject.may_cut, sample.excerpts))
        text = "when files are cut into other splits"
        changes = [
            Change(text, usual, usual._replace(plan=plan), files is cuttable)
            for files in (cuttable, sample.excerpts)
            for cuts in CUTS
            if files and (plan := sample.plan(cuts, files)) != usual.plan
        ]
        if not changes:
            return Verdict("splits", "untested", "no file has two records")
        return await self._judge("splits", changes)

    async def _packing(self, usual: Variation) -> Verdict:
        if len(usual.plan) < 2:
            return Verdict("packing", "untested", "there is only one file")
        pack = Split(tuple(piece for split in usual.plan for piece in split.pieces))
        change = Change("when one task reads several files", usual, usual._replace(plan=(pack,)))
        return await self._judge("packing", [change])

    async def _order(self, single: Variation, bare: Variation) -> Verdict:
        if not (self._subject.has_reducer or self._subject.has_combiner):
            return Verdict("order", "unused", "the job has no reducer")
        if not (await self._runner.outcome(bare)).trial.has_open_order:
            # A mapper that aggregates gives a key only one value for each split.
            plan = self._subject.sample.plan(CUTS[-1], self._subject.sample.excerpts)
            single, bare = single._replace(plan=plan), bare._replace(plan=plan)
        if not (await self._runner.outcome(bare)).trial.has_open_order:
            why = "no key has two different values whose order the job leaves open"
            return Verdict("order", "untested", why)
        changes = [
            Change(f"when each key's values are {order}", usual, usual._replace(order=order))
            for usual in (bare, single)
            for order in ("reversed", "shuffled")
        ]
        return await self._judge("order", changes)

    async def _combiner(self, once: Variation) -> Verdict:
        subject, sample = self._subject, self._subject.sample
        if not subject.has_combiner:
            return Verdict("combiner", "unused", "the job has no combiner")
        never = once._replace(combinings=0)
        changes = [Change("when the combiner does not run", once, never)]
        if subject.can_combine_twice:
            changes.append(
                Change("when the combiner runs twice", once, once._replace(combinings=2))
            )
        for plan in (sample.plan(cuts, sample.excerpts) for cuts in CUTS):
            text = "when the combiner runs over other splits"
            changes.append(Change(text, never._replace(plan=plan), once._replace(plan=plan)))
        verdict = await self._judge("combiner", changes)
        partitions = (await self._runner.outcome(never)).trial.partitions
        keys = [subject.key_of(record) for records in partitions for record in records]
        if verdict.status == "ok" and len(set(keys)) == len(keys):
            return Verdict("combiner", "untested", "no key has two values")
        return verdict

    async def _reducers(self, single: Variation) -> Verdict:
        if not self._given.reducers:
            return Verdict("reducers", "unused", "the job is map-only")
        if single.reducers > 1:
            one = Change("with one reducer", single, single._replace(reducers=1))
            return await self._judge("reducers", [one])
        has_several = self._given.reducers > 1
        counts = sorted({*SEVERAL_REDUCERS, self._given.reducers} - {1})
        changes = [
            Change("with several reducers", single, single._replace(reducers=count), has_several)
            for count in counts
        ]
        try:
            verdict = await self._judge("reducers", changes)
        except SettingsError as refusal:
            return Verdict("reducers", "protected", str(refusal))
        if verdict.status == "ok":
            outcomes = [await self._runner.outcome(change.varied) for change in changes]
            if all(len(outcome.trial.partitions) < 2 for outcome in outcomes):
                return Verdict("reducers", "untested", "too few keys to reach two reducers")
        return verdict
