"""Checking a plan that is written as a program."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from argi_actions.planning import _program_plans as program_plans
from argi_actions.planning._dialogue import Dialogue
from argi_actions.planning._program_basics import ProgramAids
from argi_actions.planning._program_run import ProgramRun
from argi_actions.plans import Limits, Plan
from argi_actions.plans._binding import Document
from argi_actions.plans._scope import BindingFacts
from argi_actions.programs._errors import ProgramError
from argi_actions.programs._evaluator import Findings
from argi_actions.programs._program import Program
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._tracing import span


@dataclasses.dataclass
class ProgramChecker:
    """Runs the programs of one request. `facts` and `bind` are those of the request's `Checker`."""

    request: str
    tools: Mapping[str, Tool]
    dialogue: Dialogue
    context: ActionContext
    limits: Limits
    programs: ProgramAids
    facts: Callable[[Plan | None, Sequence[str]], BindingFacts]
    bind: Callable[[Document, BindingFacts, Plan | None], Awaitable[Plan]]

    async def check(self, source: str, document: Mapping[str, Any]) -> Plan:
        """A program replaces the open plan that it corrects, as a whole."""
        dialogue, flag, message = self.dialogue, document.get("revises"), document.get("message")
        try:
            program = Program(source, self.tools, self.programs.lookups)
        except ProgramError as error:
            return self._from_program(program_plans.failure([error]), source, None)
        revised = program_plans.revised_by(program, flag, dialogue.open_plans)
        findings = Findings(self.context.now.date(), results=dialogue.results, untrusted=dialogue.untrusted)
        plan = await self._run(
            program,
            findings,
            self.facts(revised, ()),
            revised,
            message if isinstance(message, str) else "",
        )
        current = dialogue.open_plans[0] if dialogue.open_plans and flag is not False else None
        if not revised and current and program_plans.repeats(plan, current, program):
            # The words that were said for that plan count now. The look-ups are not made again.
            again = await self._run(program, findings, self.facts(current, ()), current, plan.message)
            return dataclasses.replace(again, lookups=plan.lookups)
        # A correction that finds nothing leaves the open plan as it is.
        return dataclasses.replace(plan, revises=None) if plan.no_action and plan.lookups else plan

    async def follow_up(self, plan: Plan, document: Document) -> Plan:
        """Go on with a program that waits, with the answer that a model wrote down."""
        return await self.resume(plan, program_plans.answer_in(document, plan))

    async def resume(self, plan: Plan, values: Mapping[str, object]) -> Plan:
        """Go on with a program that waits, with the user's answer."""
        findings, source = Findings(self.context.now.date()), str(plan.program)
        said = program_plans.answered(plan, values, findings)
        if isinstance(said, Plan):
            return self._from_program(said, source, plan, plan.lookups)
        try:
            program = Program(source, self.tools, self.programs.lookups)
        except ProgramError as error:
            return self._from_program(program_plans.failure([error]), source, plan)
        return await self._run(program, findings, self.facts(plan, said), plan)

    async def _run(
        self,
        program: Program,
        findings: Findings,
        facts: BindingFacts,
        revised: Plan | None,
        message: str = "",
    ) -> Plan:
        facts.revised = revised
        run = ProgramRun(program, findings, self.programs, self.context, self.limits)
        with span("program") as current:
            current.prose("argi.program.source", lambda: program.source)
            plan = await program_plans.plan_of(
                run, facts, lambda steps: self.bind(steps, facts, revised), message
            )
            current.set({"argi.program.lookups": len(run.trace), "argi.program.picks": len(findings.picks)})
        return self._from_program(plan, program.source, revised, run.trace)

    def _from_program(
        self, plan: Plan, source: str, revised: Plan | None, lookups: Sequence[Mapping[str, Any]] = ()
    ) -> Plan:
        request = "\n".join(filter(None, [revised.request if revised else None, self.request]))
        return dataclasses.replace(
            plan,
            program=source,
            lookups=lookups,
            revises=revised.id if revised else None,
            request=plan.request or request or None,
            model=revised.model if revised else None,
            locale=self.context.locale or (revised.locale if revised else None),
        )
