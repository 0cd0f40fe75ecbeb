"""What may happen next: one pure function of the ledger and the time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from argi_actions.execution._entries import Arguments
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._status import StepStatus
from argi_actions.plans._forms import Unresolvable
from argi_actions.plans._steps import CallStep, trees_of
from argi_actions.plans._tree import evaluate, has_form, steps_used

# How far past an unfinished read to look for another that can start.
_LOOK_AHEAD = 32


@dataclass(slots=True)
class AskUpfront:
    """Ask for the approvals of every call whose arguments are known before the first step."""

    calls: dict[str, Arguments]


@dataclass(slots=True)
class StartCall:
    step_id: str
    args: Arguments


@dataclass(slots=True)
class StartUndo:
    step_id: str


@dataclass(slots=True)
class Skip:
    step_id: str


@dataclass(slots=True)
class Fail:
    step_id: str
    reason: str


@dataclass(slots=True)
class StartLoop:
    step_id: str
    items: list[object]


@dataclass(slots=True)
class EndLoop:
    step_id: str


#: A move that only changes the ledger.
Bookkeeping = AskUpfront | Skip | Fail | StartLoop | EndLoop
Move = StartCall | StartUndo | Bookkeeping


def next_moves(ledger: Ledger, now: float) -> list[Move]:
    """The moves that can be made now, in plan order. None of them waits for another."""
    head = ledger.head
    if head.stop and (waiting := ledger.having(StepStatus.WAITING)):
        # One last call lets each action end what it waits for.
        return [StartCall(step_id, ledger.step(step_id).args or {}) for step_id in waiting]
    if head.undoing:
        latest = None if ledger.having(StepStatus.RUNNING, StepStatus.IN_DOUBT) else ledger.next_undo()
        return [StartUndo(latest)] if latest and not _must_wait(ledger, latest, now) else []
    if head.stop:
        return []
    if head.settings.ask_upfront:
        if not head.asked_upfront:
            return [
                AskUpfront({k: args for s in ledger.calls.values() for k, args in known_calls(ledger, s)})
            ]
        if ledger.open_approvals:
            return []
    if head.not_before is not None:
        return []
    each = (move for step_id in _unblocked(ledger) for move in _moves_for(ledger, step_id, now))
    return [move for move in islice(each, head.settings.concurrency) if move]


def _must_wait(ledger: Ledger, step_id: str, now: float) -> bool:
    wait = ledger.step(step_id).current.wait
    return wait is not None and (wait.until is None or now < wait.until)


def _unblocked(ledger: Ledger) -> Iterator[str]:
    """The unfinished steps that wait for no other step."""
    ahead: set[str] = set()
    read: set[str] = set()
    given: set[str] = set()
    for step_id in islice(ledger.unfinished(), _LOOK_AHEAD):
        traits = ledger.traits[step_id]
        if traits.alone:
            if not ahead:
                yield step_id
            return
        needs, gives = traits.needs, traits.gives
        if ahead.isdisjoint(traits.uses) and given.isdisjoint(needs + gives) and read.isdisjoint(gives):
            yield step_id
        ahead.add(step_id)
        read.update(needs)
        given.update(gives)


def _moves_for(ledger: Ledger, step_id: str, now: float) -> Iterator[Move | None]:
    """A move for the step or for each of its items, and None for each that is under way."""
    step, loop, traits = ledger.calls[step_id], ledger.loops.get(step_id), ledger.traits[step_id]
    if loop is None or loop.items is None:
        yield _move(ledger, step, step_id, now)
        return
    if not any(ledger.unfinished(step_id)):
        yield EndLoop(step_id)
    for item_id in islice(ledger.unfinished(step_id), 1 if traits.alone or traits.gives else None):
        yield _move(ledger, step, item_id, now, loop.items[_index_of(item_id)])


def _index_of(item_id: str) -> int:
    return int(item_id.partition("[")[2][:-1])


def _move(ledger: Ledger, step: CallStep, step_id: str, now: float, item: object = None) -> Move | None:
    entry = ledger.step(step_id)
    if _must_wait(ledger, step_id, now):
        return None
    if entry.status is StepStatus.WAITING or (entry.status is StepStatus.IN_DOUBT and entry.again):
        return StartCall(step_id, entry.args or {})
    if entry.status is not StepStatus.PENDING:
        return None
    if any(ledger.status_of(used) is StepStatus.SKIPPED for used in ledger.traits[step.id].uses):
        return Skip(step_id)
    is_loop = step.for_each is not None and step_id == step.id
    try:
        when = trees_of(step).when
        # A condition on the item is tested for each item, and not for the loop.
        if (
            when
            and not (is_loop and has_form(when.sides, "from_item"))
            and not when.holds(ledger.result_of, item)
        ):
            return Skip(step_id)
        if is_loop:
            return StartLoop(step_id, _items(ledger, step))
        return StartCall(step_id, _arguments(ledger, step, step_id, item))
    except Unresolvable as error:
        return Fail(step_id, str(error))


def _items(ledger: Ledger, step: CallStep) -> list[object]:
    items, limit = evaluate(trees_of(step).for_each, ledger.result_of), ledger.head.settings.items
    if not isinstance(items, list):
        raise Unresolvable("for_each needs a list, and its value is not one.")
    if len(items) > limit:
        raise Unresolvable(f"for_each has {len(items):,} items, and the limit is {limit:,}. None was run.")
    return items


def _arguments(ledger: Ledger, step: CallStep, step_id: str, item: object) -> Arguments:
    if (edited := ledger.step(step_id).edited_args) is not None:
        return dict(edited)
    return {name: evaluate(tree, ledger.result_of, item) for name, tree in trees_of(step).args.items()}


def known_calls(ledger: Ledger, step: CallStep) -> Iterator[tuple[str, Arguments]]:
    """Each call that the step has yet to make, as far as the results so far settle its arguments."""
    each: Iterator[tuple[str, object]] = iter([(step.id, None)])
    loop = ledger.loops.get(step.id)
    try:
        if loop and (items := loop.items) is not None:
            each = ((item_id, items[_index_of(item_id)]) for item_id in ledger.unfinished(step.id))
            if ledger.head.settings.ask_for_loops and (when := trees_of(step).when):
                each = (pair for pair in each if when.holds(ledger.result_of, pair[1]))
        elif ledger.done(step.id) or not all(
            map(ledger.done, steps_used([trees_of(step).args, trees_of(step).for_each]))
        ):
            return
        elif step.for_each is not None:
            each = ((f"{step.id}[{index}]", item) for index, item in enumerate(_items(ledger, step)))
        for step_id, item in each:
            if ledger.step(step_id).status in (StepStatus.PENDING, StepStatus.AWAITING_APPROVAL):
                yield step_id, _arguments(ledger, step, step_id, item)
    except Unresolvable:
        return
