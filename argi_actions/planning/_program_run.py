"""Running a program while planning: evaluate it, make the look-ups and picks that it wants, and evaluate again."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from argi_actions._json import compact
from argi_actions.errors import ActionFailed
from argi_actions.planning._picks import make_picks
from argi_actions.planning._program_basics import ProgramAids
from argi_actions.plans import Limits
from argi_actions.programs._errors import ProgramError, too_large
from argi_actions.programs._evaluator import Evaluation, Findings, LookUp, Read
from argi_actions.programs._program import Program
from argi_actions.programs._values import Meter, from_result
from argi_actions.tools import ActionContext
from argi_actions.tools._results import mask_inexact
from argi_actions.tools._runtime import NotCleared


@dataclass
class ProgramRun:
    """One program, on its way to an end. `trace` lists the look-ups that it made, without their results."""

    program: Program
    findings: Findings
    aids: ProgramAids
    context: ActionContext
    limits: Limits
    trace: list[dict[str, Any]] = field(default_factory=list)

    async def finish(self) -> Evaluation:
        """Raises `ProgramError`, `NotFound`, `Question`, or the `ModelError` of a pick."""
        ends = self.aids.ends
        try:
            async with asyncio.timeout(None if ends is None else ends - time.monotonic()):
                return await self._rounds()
        except TimeoutError:
            raise ProgramError("its look-ups and picks ran out of time.", "lookup_failed") from None

    async def _rounds(self) -> Evaluation:
        evaluation = Evaluation(self.program, self.findings, Meter(self.limits))
        while True:
            evaluation.evaluate()
            if not evaluation.waits:
                return evaluation
            if evaluation.repeated_work > self.limits.program_steps:
                raise too_large(
                    "it takes too many steps between its look-ups. Make them in one comprehension."
                )
            if evaluation.wanted_reads:
                # The picks wait, as these look-ups may lead to more that can share their call.
                await self._read_all(evaluation.wanted_reads)
            elif (picker := self.aids.picker or self.aids.model) is None:
                raise ProgramError(
                    "pick cannot be used, as the planner has no picker. Filter, and take one(...)."
                )
            else:
                picks = evaluation.wanted_picks
                chosen = await make_picks(picker, list(picks.values()), self.aids.spent)
                self.findings.picks |= zip(picks, chosen, strict=True)

    async def _read_all(self, wanted: Mapping[str, LookUp]) -> None:
        queue, together = iter(wanted.items()), min(len(wanted), self.limits.parallel_lookups)
        entries = {key: self._entry(look_up) for key, look_up in wanted.items()}
        crashed: list[str] = []

        async def read(key: str, look_up: LookUp) -> bool:
            started = time.perf_counter()
            found, is_crash = await self._read(look_up)
            self.findings.reads[key] = found
            is_private = look_up.is_private or not look_up.tool.show_result
            error = found.error and (f"{look_up.tool.name} failed." if is_private else found.error)
            entries[key] |= {"error": error, "duration": time.perf_counter() - started}
            return is_crash

        async def work() -> None:
            for key, look_up in queue:
                if await read(key, look_up):
                    crashed.append(key)

        if together == 1:
            await work()
            return
        await asyncio.gather(*(work() for _ in range(together)))
        # A function may hold a connection that takes one caller, or one thread. Reading again does no harm.
        for key in crashed:
            if await read(key, wanted[key]):
                break

    def _entry(self, look_up: LookUp) -> dict[str, Any]:
        args = {} if look_up.is_private else look_up.args
        self.trace.append({"action": look_up.tool.name, "args": args, "error": None, "duration": 0.0})
        return self.trace[-1]

    async def _read(self, look_up: LookUp) -> tuple[Read, bool]:
        """What the look-up gave, and whether its function crashed."""
        tool, runtime = look_up.tool, self.aids.runtime
        try:
            outcome = await runtime.call(await runtime.clear(tool, look_up.args, self.context), self.context)
        except NotCleared as refusal:
            return Read(error=str(refusal)), False
        if outcome.status != "succeeded":
            return Read(error=outcome.error or ""), not isinstance(
                outcome.exception, ActionFailed | TimeoutError | None
            )
        try:
            data = tool.dump_result(outcome.value)
            if len(compact(data)) > self.limits.result_bytes:
                return Read(
                    error=f"Its result is larger than the limit of {self.limits.result_bytes:,} bytes."
                ), False
            data = mask_inexact(data, tool.inexact_parts(outcome.value, data))
            return Read(from_result(data, tool.returns or {}, outcome.value)), False
        except (ValueError, RecursionError):
            return Read(error=f"The result of {tool.name} has no JSON form."), False
