"""What a plan should be, and how it differs from that. Tests and `argi eval` share it."""

import dataclasses
import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from argi_actions._text import printable, quoted
from argi_actions.errors import UsageError
from argi_actions.plans import Plan, PlanStatus, Source
from argi_actions.plans._forms import escape
from argi_actions.plans._steps import reason_and_question
from argi_actions.plans._tree import Reference, Tree, evaluate, holes, parse, rewrite, unparse
from argi_actions.testing._values import expected_value, matches, shown, why_impossible
from argi_actions.tools import Tool
from argi_actions.tools._coerce import Path

Tools = Mapping[str, Tool]


class _HasPlan(Protocol):
    @property
    def plan(self) -> Plan: ...


def assert_plan(
    plan: Plan | _HasPlan,
    *,
    status: PlanStatus | str | None = None,
    steps: Sequence[Mapping[str, Any] | str] | None = None,
    questions: Sequence[str] | None = None,
    no_action: bool | None = None,
    any_order: bool = False,
) -> None:
    """Fail, with a diff, unless the plan (or a turn's) is as given.

    A step is an action's name, or as in a plan document. Its `args` are all that it may have, but for
    defaults. With no `status`, `questions` mean PENDING and `steps` mean READY. `no_action` expects that no
    action fits, and `any_order` lets the steps come in any order.

    A step with no `args` may have any. References name steps by position, as "s1". Numbers compare by value.
    These may stand for a value at any depth:

    - `{"one_of": [...]}` matches any of those. None among them lets the argument be left out.
    - `{"contains": "late"}` matches text that has it, in any letter case.
    - `{"any": True}` matches any value that is given.
    - `{"literal": ...}` matches data that looks like one of these forms.
    - `mock.ANY` and `pytest.approx(0.3)` match whatever is equal to them.
    """
    __tracebackhide__ = True
    found = getattr(plan, "plan", plan)
    if not isinstance(found, Plan):
        raise UsageError(f"assert_plan takes a Plan or a turn, not {type(plan).__name__}.")
    given = {"status": status, "steps": steps, "questions": questions, "no_action": no_action}
    if diff := Expectation({**given, "any_order": any_order}).diff(found):
        raise AssertionError("\n".join(["The plan is not as expected (- expected, + planned):", *diff]))


def refuse_unknown(name: object, known: Collection[str], what: str) -> None:
    if name not in known:
        folded = {each.lower(): each for each in known}
        near = [folded[each] for each in difflib.get_close_matches(str(name).lower(), folded, n=1)]
        hint = (
            f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(list(known)[:30]) or 'none'}."
        )
        raise UsageError(f"{quoted(name)} is not {what}. {hint}")


@dataclass(frozen=True)
class _Step:
    """A step of either side. Expected `args` of None are not checked."""

    id: str
    action: str
    args: dict[str, Any] | None
    flow: dict[str, Any]
    defaults: Collection[str] = ()

    def __str__(self) -> str:
        given = {name: value for name, value in (self.args or {}).items() if name not in self.defaults}
        args = "..." if self.args is None else ", ".join(f"{n}={shown(v)}" for n, v in given.items())
        flow = "".join(f" {key} {shown(value)}" for key, value in self.flow.items())
        return printable(f"{self.action}({args}){flow}")


class Expectation:
    """A case's `expect`, checked. Raises `UsageError` for one that is malformed, or that no plan could meet."""

    def __init__(self, expect: Mapping[str, Any]) -> None:
        if not isinstance(expect, Mapping):
            raise UsageError("Say what to expect, as in expect: {status: READY}.")
        for key in expect:
            refuse_unknown(
                key, ("status", "steps", "questions", "no_action", "any_order"), "a thing to expect"
            )
        status, steps, questions = (expect.get(key) for key in ("status", "steps", "questions"))
        self.any_order = bool(_flag(expect, "any_order"))
        self.no_action = _flag(expect, "no_action")
        self.questions = None if questions is None else [str(name) for name in _list(questions)]
        self.steps = None if steps is None else [_expected_step(*at) for at in enumerate(_list(steps), 1)]
        if status is not None:
            refuse_unknown(status := str(status).strip().upper(), list(PlanStatus), "a status")
        elif self.steps == [] and self.no_action is None:
            self.no_action = True
        if (status, self.steps, self.questions, self.no_action) == (None,) * 4:
            raise UsageError("Nothing is expected. Give a status, steps, questions or no_action.")
        implied = "ERROR" if self.no_action else "PENDING" if self.questions else None
        if (status and implied and status != implied) or (self.no_action and (self.steps or self.questions)):
            raise UsageError(
                "No plan can be all of that: one with questions is PENDING, and no_action stands alone."
            )
        self.status: str | None = status or implied or ("READY" if self.steps else None)

    def check_against(self, tools: Tools) -> None:
        """Raise if it names an action or a parameter that does not exist, or a value that one cannot take."""
        self._check_questions(tools)
        for step in self.steps or ():
            refuse_unknown(step.action, tools, "an action of this app")
            for name, value in (step.args or {}).items():
                if (parameter := tools[step.action].parameter(name)) is None:
                    refuse_unknown(name, tools[step.action].params, f"a parameter of {step.action}")
                elif problem := why_impossible(value, parameter):
                    raise UsageError(f"No plan can have this value for {step.action}: {problem}")

    def _check_questions(self, tools: Tools) -> None:
        named = [tools.get(step.action) for step in self.steps] if self.steps else list(tools.values())
        candidates = [tool for tool in named if tool]
        for question in self.questions or ():
            # A question may name its step, an item or a field, as in "s2.items[0].size".
            name = re.split(r"[.\[]", re.sub(r"^s\d+\.", "", question))[0]
            if len(candidates) == len(named) and not any(tool.parameter(name) for tool in candidates):
                known = dict.fromkeys(each for tool in candidates for each in tool.params)
                refuse_unknown(name, known, "a parameter that could be asked for")

    def diff(self, plan: Plan, tools: Tools | None = None) -> list[str]:
        """Lines marked "-" for expected, "+" for planned and "?" for why. Empty if the plan is right."""
        lines = [*self._status(plan), *self._steps(plan, tools or {}), *self._questions(plan)]
        mark = " " if self.status == "ERROR" and (plan.no_action or not self.no_action) else "+"
        for error in plan.errors:
            lines.append(printable(f"{mark} {'says' if plan.no_action else error.code}: {error.message}"))
        return lines if any(line[0] != " " for line in lines) else []

    def needless_questions(self, plan: Plan) -> list[str]:
        if self.questions is None and self.status in ("PENDING", None):
            return []
        return list((Counter(self._asked(plan)) - Counter(self.questions)).elements())

    def _asked(self, plan: Plan) -> list[str]:
        """The names asked for, with their step where the expectation has it so: "s2.quantity"."""
        ids = {step.id: f"s{at}" for at, step in enumerate(plan.steps, 1)}
        names = [(f"{ids[q.step_id]}.{q.name}", q.name) for q in plan.pending_params]
        return [full if full in (self.questions or ()) else name for full, name in names]

    def _status(self, plan: Plan) -> list[str]:
        found = "no action" if plan.no_action else plan.status.value
        if self.status in (None, plan.status) and self.no_action in (None, plan.no_action):
            return [f"  {found}"]
        return [f"- {'no action' if self.no_action else self.status or 'an action'}", f"+ {found}"]

    def _questions(self, plan: Plan) -> list[str]:
        asked, needless = self._asked(plan), self.needless_questions(plan)
        lines = [f"- asks for {name}" for name in (Counter(self.questions) - Counter(asked)).elements()]
        for name, question in zip(asked, plan.pending_params, strict=True):
            words = reason_and_question(question)
            lines.append(f"{'+' if name in needless else ' '} asks for {name}: {words}")
        return list(map(printable, lines))

    def _steps(self, plan: Plan, tools: Tools) -> Iterator[str]:
        found = _planned_steps(plan)
        if self.steps is None:
            yield from (f"{'+' if self.no_action else ' '} {step}" for step in found)
            return
        if not any("for_each" in step.flow for step in self.steps):
            found = [each for step in found for each in _unrolled(step)]
        wanted, found = _with_plain_ids(self.steps, self.any_order), _with_plain_ids(found, self.any_order)
        fits = [[not any(_faults(one, other, tools)) for other in found] for one in wanted]
        pairs = _pair_freely(fits) if self.any_order else _pair_in_order(fits)
        unmet = [step for at, step in enumerate(wanted) if at not in pairs.values()]
        for at, step in enumerate(found):
            if at in pairs:
                yield f"  {step}"
            elif twin := next((other for other in unmet if other.action == step.action), None):
                unmet.remove(twin)
                faults = list(_faults(twin, step, tools)) or ["it is out of order"]
                yield from (f"- {twin}", f"+ {step}", *(printable(f"? {fault}") for fault in faults))
            else:
                yield f"+ {step}"
        yield from (f"- {step}" for step in unmet)


def _flag(expect: Mapping[str, Any], key: str) -> bool | None:
    if expect.get(key) is None:
        return None
    for value in (True, False):
        if matches(expect[key], value):
            return value
    raise UsageError(f"{key} is true or false, not {quoted(expect[key])}.")


def _list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _expected_step(number: int, step: Any) -> _Step:
    step = {"action": step} if isinstance(step, str) else step
    if not isinstance(step, Mapping) or not isinstance(step.get("action"), str):
        raise UsageError(f"Step {number} names no action. Write it as {{action: NAME, args: {{...}}}}.")
    for key in step:
        refuse_unknown(key, ("id", "action", "args", "for_each", "when"), "a part of a step")
    args = step.get("args")
    if not isinstance(args, Mapping | None):
        raise UsageError(f"The args of step {number} map names to values, as in {{quantity: 6}}.")
    return _Step(
        str(step.get("id", f"s{number}")),
        step["action"],
        None if args is None else {str(name): expected_value(value) for name, value in args.items()},
        {key: expected_value(step[key]) for key in ("for_each", "when") if step.get(key) is not None},
    )


def _planned_steps(plan: Plan) -> list[_Step]:
    return [
        _Step(
            step.id,
            step.action,
            dict(step.args),
            {
                key: part
                for key, part in (("for_each", step.for_each), ("when", step.when))
                if part is not None
            },
            [name for name in step.args if step.sources.get(name) is Source.DEFAULT],
        )
        for step in plan.calls
    ]


def _unrolled(step: _Step) -> list[_Step]:
    """A `for_each` over a written-out list, as the calls that it stands for."""
    written = step.flow.get("for_each")
    items, args = parse(written), {name: parse(value) for name, value in (step.args or {}).items()}
    if not isinstance(written, list) or holes(items) or any(hole.form != "from_item" for hole in holes(args)):
        return [step]
    flow = {key: part for key, part in step.flow.items() if key != "for_each"}
    return [
        dataclasses.replace(
            step, flow=flow, args={n: escape(evaluate(t, str, item)) for n, t in args.items()}
        )
        for item in (evaluate(parse(member), str) for member in written)
    ]


def _with_plain_ids(steps: Sequence[_Step], any_order: bool) -> list[_Step]:
    """References, free of the ids and the spelling of paths that a model happened to choose."""
    names = {step.id: step.action if any_order else f"s{at}" for at, step in enumerate(steps, 1)}

    def respelled(node: Tree, _: Path) -> Tree:
        if not isinstance(node, Reference) or node.fault or node.form == "from_result":
            return node
        if node.form == "from_item":
            return dataclasses.replace(node, written={"from_item": node.path})
        path = {"path": node.path} if node.keys else {}
        return dataclasses.replace(node, written={"from_step": names.get(node.name, node.name), **path})

    def plain(values: Mapping[str, Any] | None) -> Any:
        return values and {
            name: unparse(rewrite(tree, respelled)) if holes(tree := parse(value)) else value
            for name, value in values.items()
        }

    return [dataclasses.replace(step, args=plain(step.args), flow=plain(step.flow)) for step in steps]


def _faults(wanted: _Step, found: _Step, tools: Tools) -> Iterator[str]:
    if wanted.action != found.action:
        yield "it is another action"
        return
    if wanted.args is None and not wanted.flow:
        return
    for key in ("for_each", "when"):
        if not matches(wanted.flow.get(key), found.flow.get(key)):
            yield _fault(key, wanted.flow.get(key), found.flow.get(key))
    if wanted.args is None:
        return
    tool, args = tools.get(found.action), found.args or {}
    for name in dict.fromkeys([*wanted.args, *args]):
        parameter, value = tool.parameter(name) if tool else None, args.get(name)
        is_default = name in found.defaults
        if parameter and (parameter.default or "default" in parameter.schema):
            default = parameter.default() if parameter.default else parameter.schema["default"]
            is_default |= matches(default, value, parameter)
        left_out = is_default and matches(wanted.args.get(name), None)
        if not left_out and not matches(wanted.args.get(name), value, parameter):
            yield _fault(name, wanted.args.get(name), value)


def _fault(name: str, wanted: Any, found: Any) -> str:
    is_now = "is missing" if found is None else f"is {shown(found)}"
    return f"{name} {is_now}, and should be {'left out' if wanted is None else shown(wanted)}"


def _pair_in_order(fits: list[list[bool]]) -> dict[int, int]:
    """The longest run of fitting steps that keeps both orders, as planned index to expected index."""
    width = len(fits[0]) if fits else 0
    best: list[dict[int, int]] = [{}] * (width + 1)
    for wanted, row in enumerate(fits):
        above, best = best, [{}]
        for found, fit in enumerate(row):
            best.append({**above[found], found: wanted} if fit else max(above[found + 1], best[-1], key=len))
    return best[-1]


def _pair_freely(fits: list[list[bool]]) -> dict[int, int]:
    """As many pairs as can be, so that a loose expectation never takes the step that a strict one needs."""
    pairs: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for found, fit in enumerate(fits[wanted]):
            if fit and found not in tried:
                tried.add(found)
                if found not in pairs or place(pairs[found], tried):
                    pairs[found] = wanted
                    return True
        return False

    for wanted in range(len(fits)):
        place(wanted, set())
    return pairs
