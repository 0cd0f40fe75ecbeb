"""Reads a whole request: finds where its clauses part, and the call that each one makes."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import Any

from argi_actions.local import _english as english
from argi_actions.local._clauses import Clause, openings, spelled, trim
from argi_actions.local._leftovers import UNREAD
from argi_actions.local._lexicon import senses_of, singular
from argi_actions.local._profiles import App, Profile
from argi_actions.local._reading import Reading, readings
from argi_actions.local._repairs import bear_on, mended, without_remarks
from argi_actions.local._slots import Slot, key_of
from argi_actions.local._tokens import Token, tokenise
from argi_actions.local._values import UNSETTLED

_TOO_CLOSE = 0.15  # Readings whose costs differ by less are a toss-up.
_MOST_TOOLS = 20  # Of a larger app, only the tools closest to a clause are tried.
_MOST_PIECES = 20  # The stretches between commas, full stops and "and".
_MOST_RETRIES = 6  # Ways of passing over remarks.
_MOST_JOINED = 4  # Pieces in a clause, unless it runs to the end of the request.


class Unsure(Exception):
    """The request cannot be read safely. The message is for the user."""


class Unread(Unsure):
    """The words were not understood. Another reading may be tried."""


class Ambiguous(Unsure):
    """The words were read, and fit more than one thing. No other reading should be tried."""


@dataclass
class Call:
    profile: Profile
    filled: dict[Slot, Any]

    @property
    def args(self) -> dict[str, Any]:
        args: dict[str, Any] = {}
        for slot, value in self.filled.items():
            if value is UNSETTLED:
                continue
            if len(slot.path) == 1:
                args[slot.path[0]] = value
            elif slot.in_rows:
                args.setdefault(slot.path[0], [{}])[0][slot.path[1]] = value
            else:
                args.setdefault(slot.path[0], {})[slot.path[1]] = value
        return args

    @property
    def complete(self) -> bool:
        return all(self.filled.get(s, UNSETTLED) is not UNSETTLED for s in self.profile.slots if s.required)


@dataclass(frozen=True)
class Part:
    """One stretch of the request, with its readings, best first."""

    clause: Clause
    options: list[Reading]

    @property
    def unread(self) -> tuple[int, ...]:
        return self.options[0].unread if self.options else tuple(range(len(self.clause.tokens)))


Document = dict[str, Any]
Reader = Callable[[Sequence[Token], Part | None], Part]


def read_request(source: str, tokens: Sequence[Token], app: App) -> list[tuple[str, dict[str, Any]]]:
    """The tool names and arguments that a request calls for. Raises `Unsure`."""
    said = spelled(trim(tokens))
    dated = any(token.kind == "date" for token in tokens)  # An example's "tomorrow" has moved on since.
    for profile in app.profiles:
        for sentence, args in profile.examples.items():
            if not dated and spelled(trim(tokenise(sentence, app.now.date()))) == said:
                return [(profile.name, dict(args))]
    if (corrected := mended(tokens, app)) != list(tokens):
        with suppress(Unsure):
            return _gather_rows(_calls(source, corrected, app))
    try:
        return _gather_rows(_calls(source, tokens, app))
    except Unsure:
        for opening, rest, closing in islice(without_remarks(corrected, app), _MOST_RETRIES):
            with suppress(Unsure):
                calls, remarks = _calls(source, rest, app), [*opening, *closing]
                # A remark may matter ("I am joking"), so it is never passed over on the way to a ready write.
                harmless = all(c.profile.reads or not (c.complete or trim(closing)) for c in calls)
                if harmless and not any(bear_on(remarks, c.profile, complete=c.complete) for c in calls):
                    return _gather_rows(calls)
        raise


def _calls(source: str, tokens: Sequence[Token], app: App) -> list[Call]:
    parts = divide(_with_commas(tokens, app), lambda run, previous: _read_part(source, run, previous, app))
    chosen = [choose(part) for part in parts]
    calls = [Call(reading.profile, reading.filled) for reading in chosen]
    _share_values(chosen, calls)
    return _without_repeats(chosen, calls)


def _without_repeats(chosen: list[Reading], calls: list[Call]) -> list[Call]:
    """ "I need a flight to Oslo. Find flights on Friday" is one look-up, said in two goes."""
    kept = calls[:1]
    for reading, call in zip(chosen[1:], calls[1:], strict=True):
        last = kept[-1]
        again = call.profile is last.profile and call.profile.reads and not reading.clause.borrowed
        if again and not (last.complete and call.complete) and last.filled.keys().isdisjoint(call.filled):
            last.filled |= call.filled
        else:
            kept.append(call)
    return kept


def _with_commas(tokens: Sequence[Token], app: App) -> list[Token]:
    """Put in the commas that "2 apples 3 pears" leaves out."""
    listed = [singular(token.word) in app.choice_words for token in tokens] + [False]
    spaced = []
    for at, token in enumerate(tokens):
        counts = token.kind == "number" and listed[at + 1] and any(t.kind == "number" for t in tokens[:at])
        if at and listed[at - 1] and (counts or token.word in ("add", "remove")):
            spaced.append(Token("mark", ",", "", token.start, token.start))
        spaced.append(token)
    return spaced


def divide(tokens: Sequence[Token], read: Reader) -> list[Part]:
    """The division into clauses that leaves the fewest words unread, and then has the fewest clauses."""
    separates = [token.word in english.SEPARATORS for token in tokens]
    cuts = [0, *(at for at in range(1, len(tokens)) if separates[at] and not separates[at - 1]), len(tokens)]
    if len(cuts) - 1 > _MOST_PIECES:
        raise Unread(f"That is too much at once. Please ask for at most {_MOST_PIECES} things at a time.")
    best: list[list[Part]] = [[]]
    for last in range(1, len(cuts)):
        ways: list[list[Part]] = []
        for first in range(0 if last == len(cuts) - 1 else max(last - _MOST_JOINED, 0), last):
            before, run = best[first], tokens[cuts[first] : cuts[last]]
            if any(_badness(way)[:2] < (_badness(before)[0], len(before)) for way in ways):
                continue  # It has lost already.
            run = trim(list(dropwhile(lambda token: token.word in english.SEPARATORS, run)))
            ways.append([*before, read(run, before[-1] if before else None)] if run else before)
        best.append(min(ways, key=_badness))
    parts = best[-1]
    if not parts:
        raise Unread("I found no request in that.")
    if failed := [part for part in parts if part.unread]:
        raise Unread(_complaint(failed))
    return parts


def _badness(parts: list[Part]) -> tuple[int, int, float]:
    costs = sum(part.options[0].cost if part.options else UNREAD for part in parts)
    return sum(len(part.unread) for part in parts), len(parts), costs


def _read_part(source: str, tokens: Sequence[Token], previous: Part | None, app: App) -> Part:
    clauses = [_sharpen(clause) for clause in openings(source, tokens, app.verbs)]
    pairs = [(clause, profile) for clause in clauses for profile in _likely(clause, app)]
    options = [reading for clause, profile in pairs for reading in readings(clause, profile, app)]
    first = tokens[0].word
    # A capital in mid-sentence marks a name: "add Ann and Mark Lee".
    is_name = tokens[0].capitalised and not source[: tokens[0].start].rstrip().endswith((".", "?", "!"))
    own_verb = (first in app.verbs or first in english.KNOWN_VERBS) and tokens[1:2] != [] and not is_name
    if previous and previous.options and clauses[-1].mood in ("bare", "command"):
        # "Add 5 pears and 2 limes": the second clause borrows the first one's verb.
        before = previous.options[0]
        borrowed = Clause(source, tokens, before.clause.mood, before.clause.verb, borrowed=True)
        if not previous.unread and not before.profile.reads:
            # After "remove the pears", "and 2 limes" must not be taken for a wish to have some.
            options = [o for o in options if o.clause.mood != "bare" or o.profile.reads or not o.values]
        for profile in _likely(borrowed, app):
            if profile is not before.profile and profile.noun_stems.isdisjoint(t.stem for t in tokens):
                continue
            for reading in readings(borrowed, profile, app):
                if not own_verb or any(value.known and value.start == 0 for value in reading.values):
                    options.append(replace(reading, cost=reading.cost - 0.8 * (profile is before.profile)))
    return Part(clauses[0], sorted(options, key=lambda reading: reading.cost))


def _sharpen(clause: Clause) -> Clause:
    """To remove everything is to clear."""
    if "remove" in clause.verb.senses and any(token.word in english.EVERYTHING for token in clause.tokens):
        return replace(clause, verb=replace(clause.verb, senses=clause.verb.senses | senses_of("clear")))
    return clause


def _likely(clause: Clause, app: App) -> list[Profile]:
    if len(app.profiles) <= _MOST_TOOLS:
        return app.profiles
    said = {token.stem for token in clause.tokens}

    def closeness(profile: Profile) -> float:
        verb = clause.verb.phrase in profile.verbs or bool(clause.verb.senses & profile.senses)
        shared = 0.3 * verb + 0.3 * bool(said & profile.noun_stems)
        return shared + app.meanings.likeness(clause.typed().lower(), profile.texts[:2])

    return sorted(app.profiles, key=closeness, reverse=True)[:_MOST_TOOLS]


def choose(part: Part, margin: float = _TOO_CLOSE) -> Reading:
    """The best reading, less the values on which a reading just as good disagrees."""
    best = part.options[0]
    values = best.values
    for rival in part.options[1:]:
        if rival.cost - best.cost >= margin or rival.unread:
            break
        if rival.profile is not best.profile:
            if best.profile.reads and rival.profile.reads:
                continue  # Either shows something to the point, and neither changes anything.
            names = " or ".join(reading.profile.texts[0] for reading in (best, rival))
            raise Unread(f"{quoted(part.clause.typed())} could mean {names}. Please say which.")
        placed = {str(value.value): value.slot for value in rival.values}
        disputed = [v for v in values if placed.get(str(v.value), v.slot) is not v.slot]
        if any(not value.slot.required for value in disputed):
            raise Unread(f"I could not tell what {quoted(str(disputed[0].value))} is for. Please name it.")
        values = tuple(value for value in values if value not in disputed)
    return replace(best, values=values)


def _share_values(chosen: list[Reading], calls: list[Call]) -> None:
    """Give a clause the values that it leaves to its neighbours."""
    pairs = [at for at in range(1, len(chosen)) if chosen[at].clause.borrowed]
    pairs = [at for at in pairs if chosen[at].profile is chosen[at - 1].profile]
    # "Move A and B to the archive": what closes the last clause goes for the earlier ones.
    for at in reversed(pairs):
        for slot in _shared(chosen[at], calls[at], calls[at - 1], closing=True):
            calls[at - 1].filled[slot] = calls[at].filled[slot]
    for at in range(1, len(chosen)):
        if at in pairs:
            for slot in _shared(chosen[at - 1], calls[at - 1], calls[at], closing=False):
                calls[at].filled[slot] = calls[at - 1].filled[slot]
        elif any(token.word in ("it", "them") for token in chosen[at].clause.tokens):
            earlier = {slot.path: value for slot, value in calls[at - 1].filled.items()}
            for slot in calls[at].profile.slots:
                referable = slot.identifies or (slot is calls[at].profile.subject and slot.kind != "text")
                if slot.required and referable and slot.path in earlier:
                    calls[at].filled.setdefault(slot, earlier[slot.path])


def _shared(reading: Reading, giver: Call, taker: Call, *, closing: bool) -> Iterator[Slot]:
    starts = {value.slot: value.start for value in reading.values}
    varying = [start for slot, start in starts.items() if slot in taker.filled]
    for slot in list(giver.filled):
        if slot in taker.filled or not varying:
            continue
        if slot.kind == "number" and all(other.kind == "number" and not other.identifies for other in starts):
            continue  # "Add 1, 2 and 3" is not two sums.
        start = starts.get(slot)
        if start is None:
            yield slot
        elif slot.counts and "to" not in (reading.clause.word(start - 1), reading.clause.word(start)):
            continue  # In "2 pears and milk" the number is the pears' own.
        elif start > max(varying) if closing else start < min(varying) or not slot.identifies:
            yield slot


def _gather_rows(calls: list[Call]) -> list[tuple[str, dict[str, Any]]]:
    """Calls in a row that differ only in a list of objects are one call with a longer list."""
    gathered: list[tuple[str, dict[str, Any]]] = []
    for call in calls:
        args = call.args
        rows = next((slot.path[0] for slot in call.filled if slot.in_rows and slot.path[0] in args), None)
        name, last = gathered[-1] if gathered else ("", {})
        if rows and name == call.profile.name and rows in last and last | {rows: None} == args | {rows: None}:
            last[rows] += args[rows]
        else:
            gathered.append((call.profile.name, args))
    return gathered


def quoted(text: str) -> str:
    shown = "".join(c for c in re.sub(r"\s+", " ", text) if c.isprintable())
    return f'"{shown[:80]}..."' if len(shown) > 80 else f'"{shown}"'


def _complaint(failed: list[Part]) -> str:
    stretches = []
    for part in failed:
        clause = part.options[0].clause if part.options else part.clause
        if part.clause.mood == "musing":
            return f"{quoted(part.clause.typed())} is a question that I cannot answer. Tell me what to do."
        if spelled(part.clause.tokens).startswith(("do not ", "never ")):
            return f"{quoted(part.clause.typed())} says what not to do, so I have planned nothing."
        unread = sorted(set(part.unread))
        meaningful = [t for t in clause.tokens if key_of(t.word) and t.word not in english.FILLERS]
        # The best reading is no guide if it ignores the clause's own verb, or has none.
        ignores_verb = 0 in unread and bool(part.clause.verb_at)
        guessed = clause.borrowed or part.clause.mood == "statement" or ignores_verb
        if not unread or len(unread) * 2 > len(meaningful) or guessed:
            stretches.append(part.clause.typed() or clause.source)
            continue
        starts = [at for at in unread if at - 1 not in unread]
        ends = [at + 1 for at in unread if at + 1 not in unread]
        stretches += [_whole_words(clause, start, end) for start, end in zip(starts, ends, strict=True)]
    return f"I could not read {', '.join(map(quoted, stretches[:4]))}."


def _whole_words(clause: Clause, start: int, end: int) -> str:
    """The typed text, widened so that "don't" is not shown as "n't"."""
    tokens = clause.tokens
    if start and tokens[start].word == "not" and tokens[start].text != "not":
        start -= 1
    return clause.typed(start, end)
