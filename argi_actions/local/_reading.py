"""Reads one clause as a call of one tool. Every word must be a value, or be explained by the tool."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from argi_actions.local import _english as english
from argi_actions.local._clauses import Clause, spelled
from argi_actions.local._evidence import Evidence
from argi_actions.local._leftovers import UNREAD, word_cost
from argi_actions.local._lexicon import stem
from argi_actions.local._profiles import App, Profile
from argi_actions.local._slots import Slot
from argi_actions.local._spans import free_values
from argi_actions.local._values import UNSETTLED, Value, shaped_values

_BEAM = 16


class Fit(NamedTuple):
    """How a clause's verb or mood calls for a tool."""

    cost: float
    grade: str


_OWN, _SYNONYM, _KINDRED, _LOOSE = Fit(0, "own"), Fit(0.6, "synonym"), Fit(1.1, "kindred"), Fit(1.2, "loose")


@dataclass(frozen=True)
class Reading:
    profile: Profile
    clause: Clause
    values: tuple[Value, ...]
    unread: tuple[int, ...]
    cost: float

    @property
    def filled(self) -> dict[Slot, object]:
        return {value.slot: value.value for value in self.values}


def readings(
    clause: Clause, profile: Profile, app: App, wanted: frozenset[str] = frozenset()
) -> list[Reading]:
    """The cheapest ways to take `clause` as a call of the tool. `wanted` are the parameters just asked for."""
    fit = _fit(clause, profile)
    if fit is None or not clause.tokens:
        return []
    starting: dict[int, list[Value]] = {}
    for slot in profile.slots:
        for value in _values(clause, slot, profile, app):
            cost = value.cost - (slot.path[0] in wanted)
            starting.setdefault(value.start, []).append(replace(value, cost=cost))

    size = len(clause.tokens)
    reached: list[list[Reading]] = [[Reading(profile, clause, (), (), fit.cost)], *([] for _ in range(size))]
    for at in range(size):
        cost = word_cost(clause, at, profile, app)
        for so_far in sorted(reached[at], key=lambda reading: reading.cost)[:_BEAM]:
            unread = (*so_far.unread, at) if cost >= UNREAD else so_far.unread
            reached[at + 1].append(Reading(profile, clause, so_far.values, unread, so_far.cost + cost))
            for value in starting.get(at, ()):
                if all(value.slot is not taken.slot for taken in so_far.values):
                    total = so_far.cost + value.cost + _disorder(so_far, value)
                    values = (*so_far.values, value)
                    reached[value.end].append(Reading(profile, clause, values, so_far.unread, total))
    best = sorted(reached[size], key=lambda reading: reading.cost)[:_BEAM]
    judged = (_judge(reading, fit, app) for reading in best if reading.cost < best[0].cost + UNREAD / 2)
    return sorted(judged, key=lambda reading: reading.cost)


def _fit(clause: Clause, profile: Profile) -> Fit | None:
    verb = clause.verb
    if clause.mood == "answer":
        return _OWN
    if clause.mood == "sum":
        operands = [slot for slot in profile.slots if slot.kind == "number" and not slot.identifies]
        return _OWN if verb.word in profile.verbs and len(operands) > 1 else None
    if clause.mood == "musing":
        return _LOOSE if profile.reads and "musing" in profile.moods else None
    if clause.mood == "question":
        return (_SYNONYM if verb.senses & profile.senses else _LOOSE) if profile.reads else None
    if clause.mood == "statement":
        offers = "use" in profile.senses and spelled(clause.tokens).startswith("i have ")  # "I have a coupon"
        return _LOOSE if offers or "record" in profile.senses or "statement" in profile.moods else None
    if clause.mood == "command":
        if spelled(clause.tokens[:2]) == "tell me " and not profile.reads and "tell" not in profile.verbs:
            return None
        if verb.phrase in profile.verbs or verb.word + verb.particle in profile.verbs:
            return _SYNONYM if verb.phrase in english.LIGHT_VERBS else _OWN
        if verb.senses & profile.senses:
            return Fit(0.1, "own") if verb.word in profile.verbs else _SYNONYM
        if stem(verb.word + verb.particle) in profile.verb_stems:
            return Fit(0.3, "own")
        if profile.reads and verb.senses & english.READING_SENSES:
            return _SYNONYM if "search" not in verb.senses | profile.senses else _KINDRED
        if any(pair & verb.senses and pair & profile.senses for pair in english.KINDRED):
            return _KINDRED
        if verb.senses & {"increase", "decrease"} and "change" in profile.senses:
            return _KINDRED if any(token.word == "to" for token in clause.tokens) else None
        if verb.phrase not in english.LIGHT_VERBS | english.STARTING_VERBS:
            return None
    return _LOOSE


def _values(clause: Clause, slot: Slot, profile: Profile, app: App) -> Iterator[Value]:
    found = list(shaped_values(clause, slot, profile, app))
    if slot.kind in ("name", "text", "id", "enum"):
        found += free_values(clause, slot, profile, app)
    if not slot.many:
        yield from found
        return
    # A list is a chain of items with "and" or commas between them. Keep the best chain for each stretch.
    chains: dict[tuple[int, int], Value] = {}
    for item in sorted((v for v in found if v.value is not UNSETTLED), key=lambda value: value.start):
        longer = [replace(item, value=[item.value])]
        for chain in chains.values():
            between = {clause.word(at) for at in range(chain.end, item.start)}
            if between & {",", "and", "&"} and between <= {",", "and", "&", "#"} | english.DETERMINERS:
                cost = chain.cost + min(item.cost, 0.0)
                longer.append(replace(chain, end=item.end, value=[*chain.value, item.value], cost=cost))
        for chain in longer:
            rival = chains.get((chain.start, chain.end))
            if rival is None or chain.cost < rival.cost:
                chains[chain.start, chain.end] = chain
    yield from chains.values()


def _disorder(so_far: Reading, value: Value) -> float:
    """Values that look alike are taken to come in the order of their parameters."""
    slots = so_far.profile.slots
    earlier = slots[: slots.index(value.slot)]
    return 0.25 * sum(
        (slot.required or slot.kind != "name") and slot.kind == value.slot.kind and slot not in so_far.filled
        for slot in earlier
    )


def _judge(reading: Reading, fit: Fit, app: App) -> Reading:
    """Add what only the whole reading shows, and mark it unread if too little speaks for this tool."""
    clause, profile, unread = reading.clause, reading.profile, reading.unread
    evidence = Evidence(clause, profile, reading.values, unread, app)
    unsettled = [value for value in reading.values if value.value is UNSETTLED]
    if any(not value.slot.required for value in unsettled):  # Nobody would ask for it, so it would be lost.
        unread += tuple(at for value in unsettled for at in range(value.start, value.end))
    elif not unread and not evidence.suffices(fit.grade):
        meaningful = {at for at, token in enumerate(clause.tokens) if token.word not in english.FILLERS}
        unread = tuple(sorted(evidence.loose or meaningful or range(len(clause.tokens))))
    cost = reading.cost + evidence.doubt + UNREAD * (len(unread) - len(reading.unread))
    return replace(reading, unread=unread, cost=cost)
