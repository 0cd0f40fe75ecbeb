"""What is left of a plan whose run stopped part of the way. Only that can be revised."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

from argi_actions._json import compact
from argi_actions.conversation._session import EarlierRun
from argi_actions.execution import ExecutionResult, StepResult, StepStatus
from argi_actions.language._text import Phrase
from argi_actions.plans import ActionStep, PendingActionStep, Plan, Source
from argi_actions.plans._forms import Unresolvable, escape, form_of
from argi_actions.plans._steps import call_key, parent_id, same_call, trees_of
from argi_actions.plans._tree import Reference, Tree, evaluate, parse, rewrite, unparse
from argi_actions.tools._coerce import Path

_Call = ActionStep | PendingActionStep
_NO_EFFECT = (
    StepStatus.FAILED,
    StepStatus.REJECTED,
    StepStatus.SKIPPED,
    StepStatus.NOT_RUN,
    StepStatus.UNDONE,
)
_NOT_STARTED = (StepStatus.PENDING, StepStatus.AWAITING_APPROVAL)
_RESULT_CHARS_KEPT = 20_000
_LEFT_OUT = Phrase("reply.left_out", "{action} is left out: it needs a result that cannot be carried over.")


@dataclasses.dataclass(frozen=True)
class FinishedWrites:
    """The writes that a run has made, or may have made."""

    plan: Plan
    #: The action of each write, by the id of its step or `for_each` item.
    started: dict[str, str]
    #: The results of finished steps and items, by id.
    data: Mapping[str, object]
    #: The part of `data` that may be written into a plan.
    usable: Mapping[str, object]
    #: The writes with the arguments that they were called with.
    calls: Sequence[StepResult] = ()

    @classmethod
    def of(cls, run: ExecutionResult, hidden: Collection[str] = (), *, goes_on: bool = False) -> Self:
        """The results of the `hidden` actions are not usable, nor are those that JSON does not hold exactly.

        If the run `goes_on`, because nobody is about to cancel it, the writes that it has yet to make count too.
        """
        assert run.plan is not None
        ignored = _NO_EFFECT if goes_on else (*_NO_EFFECT, *_NOT_STARTED)
        calls = [step for step in run.steps if step.writes and step.status not in ignored]
        shown = {step.id for step in run.plan.calls if step.action not in hidden}
        shown -= {parent_id(step.id) for step in run.steps if step.inexact}
        usable = {key: data for key, data in run.data.items() if parent_id(key) in shown}
        return cls(run.plan, {call.id: call.action for call in calls}, run.data, usable, calls)

    @classmethod
    def from_note(cls, note: EarlierRun) -> Self:
        return cls(Plan.from_json(note.plan), note.writes, note.results, note.results)

    def to_note(self, run_id: str) -> EarlierRun:
        """What a session keeps in case the run is pruned. A step that needs a result which is not kept is left out."""
        room, results = _RESULT_CHARS_KEPT, {}
        for key, data in self.usable.items():
            if (size := len(compact(data))) <= room:
                room, results[key] = room - size, data
        return EarlierRun(run_id, self.plan.to_dict(), self.started, results)

    def remainder(self) -> Plan:
        """What is left of the run's own plan. It must be bound again."""
        begun = set(map(parent_id, self.started))
        unstarted = [step for step in self.plan.calls if step.id not in begun]
        return self.leave_out(self.plan, dataclasses.replace(self.plan, steps=unstarted))

    def leave_out(self, plan: Plan, before: Plan) -> Plan:
        """`plan` without these writes, and with their results written out. It must be bound again.

        `plan` is a revision of `before`, none of whose steps has run. So a step that is unchanged stays, even
        if it looks like a finished one.
        """
        unrun = {(step.id, step.action): step for step in before.calls}
        steps: list[_Call] = []
        warnings: list[str] = []
        # Each step that is left out, with the id of the finished one whose result stands in for it.
        gone: dict[str, str | None] = {}
        for step in plan.calls:
            was = unrun.get((step.id, step.action))
            if not (was and call_key(was) == call_key(step)) and (twin := self._finished_twin(step)):
                gone[step.id] = twin
                continue
            try:
                if not (was and was.for_each == step.for_each):
                    step = self._without_finished_items(step)
                step = self._with_results(step, gone)
            except Unresolvable:
                gone[step.id] = None
                warnings.append(_LEFT_OUT(action=step.action))
                continue
            if step.for_each == []:
                gone[step.id] = None
            else:
                steps.append(step)
        # One more item belongs where the finished ones were, which is before the checkout.
        old_ids = {(step.id, step.action) for step in self.plan.calls if step.id not in self.started}
        steps.sort(
            key=lambda s: (
                s.action not in self.started.values() or bool(s.depends_on) or (s.id, s.action) in old_ids
            )
        )
        return dataclasses.replace(plan, steps=steps, warnings=warnings)

    def repeated_by(self, plan: Plan) -> list[str]:
        """The actions of the steps in `plan` that would make one of these writes again."""
        return [step.action for step in plan.calls if self._finished_twin(step)]

    def _finished_twin(self, new: _Call) -> str | None:
        """The id of the finished step or item that `new` would repeat, as it was planned or as it was called."""
        for old in sorted(self.plan.calls, key=lambda old: old.id != new.id):
            whole = old.id in self.started or (old.for_each is not None and old.id in self.data)
            if old.writes and whole and same_call(old, new):
                return old.id
        planned = {step.id: step for step in self.plan.calls}
        for made in self.calls:
            if made.action == new.action and made.args is not None:
                args = {name: escape(value) for name, value in made.args.items()}
                if same_call(dataclasses.replace(planned[parent_id(made.id)], args=args, for_each=None), new):
                    return made.id
        return None

    def _without_finished_items(self, step: _Call) -> _Call:
        for old in sorted(self.plan.calls, key=lambda old: old.id != step.id):
            if step.for_each is None or old.for_each is None or old.action != step.action:
                continue
            if not any(started.startswith(f"{old.id}[") for started in self.started):
                continue
            items = _items(old, self.data)
            done = [item for at, item in enumerate(items) if f"{old.id}[{at}]" in self.started]
            if step.for_each == old.for_each:
                items = _items(step, self.usable)
                left = [item for at, item in enumerate(items) if f"{old.id}[{at}]" not in self.started]
                source = Source.RESULT if form_of(step.for_each) else step.items_source
                step = dataclasses.replace(step, for_each=escape(left), items_source=source)
            elif isinstance(step.for_each, list):
                step = dataclasses.replace(step, for_each=[i for i in step.for_each if i not in escape(done)])
            elif step.id == old.id:
                raise Unresolvable("Its items may be those that are finished.")
        return step

    def _with_results(self, step: _Call, gone: Mapping[str, str | None]) -> _Call:
        def with_result(node: Tree, _: Path) -> Tree:
            if isinstance(node, Reference) and node.form == "from_step" and node.name in gone:
                return evaluate(node, lambda step_id: _result(self.usable, gone[step_id]))
            return node

        def fill(value: object) -> object:
            return unparse(rewrite(parse(value), with_result))

        def fill_each(values: Mapping[str, object]) -> dict[str, object]:
            return {name: fill(value) for name, value in values.items()}

        changes = {"args": fill_each(step.args), "when": step.when and fill_each(step.when)}
        if isinstance(step, PendingActionStep):
            changes["draft"] = fill_each(step.draft)
        return dataclasses.replace(step, for_each=fill(step.for_each), **changes)  # type: ignore[arg-type]


def _items(step: _Call, results: Mapping[str, object]) -> list[object]:
    items = evaluate(trees_of(step).for_each, lambda step_id: _result(results, step_id))
    return items if isinstance(items, list) else []


def _result(results: Mapping[str, Any], step_id: str | None) -> Any:
    if step_id is None or step_id not in results:
        raise Unresolvable("The result is not at hand.")
    return results[step_id]
