"""What the model learns about an app from its tools' names, descriptions, types and examples."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from argi_actions.local import _english as english
from argi_actions.local._clauses import Clause, Verb, openings, spelled, trim, verb_from
from argi_actions.local._lexicon import Meanings, is_verb, lemmas, senses_of, split_name, stem, stems
from argi_actions.local._slots import Choices, Slot, key_of, slots_of, with_synonyms, without_samples
from argi_actions.local._tokens import Token, tokenise
from argi_actions.tools._tool import Tool

_PLAINLY_READS = english.words(
    "show list view get search find display fetch lookup look describe retrieve check calculate count read see"
)
_MAKES = english.words("add create send record book use")
_PLAIN_COMMANDS = english.words("add create delete remove show list mark")
_SWITCH = frozenset({"on", "off"})


class Profile:
    """One tool, as the words that call for it."""

    def __init__(self, tool: Tool, choices: Choices, now: datetime) -> None:
        self.name = tool.name
        self.slots = slots_of(tool, choices)
        self.examples = tool.examples
        self.needs, self.gives = set(tool.context_needs), tool.context_gives
        # The slot that a bare object of the verb most likely fills.
        self.subject = next((slot for slot in self.slots if slot.kind in ("name", "text", "id")), None)
        # The parameter that says what a call is about: the product, the recipient, the task's id.
        self.key = next((s.path[0] for s in self.slots if s.identifies or s is self.subject), "")
        name = split_name(tool.name)
        summary = re.split(r"(?<=[.!?])\s|\n\n", without_samples(tool.description).strip())[0]
        said = split_name(summary)
        self.texts = [" ".join(name), *filter(None, [summary]), *tool.examples]

        self.verbs: set[str] = set()
        self.senses: set[str] = set()
        described = self._described_verbs(said)
        self.reads = tool.read_only or _reads(name, said, described)
        verb, nouns = self._named_verb(name, described)
        if verb and verb.particle:  # A bare "mark" or "turn" is only half of mark_done or turn_on.
            described = [each for each in described if each.particle or each.word != verb.word]
        for each in (*described, *filter(None, [verb])):
            self._learn_verb(each)

        # What the tool is about. A request that names none of it needs other evidence.
        self.nouns = [word for word in nouns if word not in english.FUNCTION_WORDS]
        self.topic = self.nouns or [word for word in said[1:5] if word not in english.FUNCTION_WORDS][:2]
        self.noun_stems = with_synonyms(stems(self.topic))
        self.verb_stems = stems(phrase.replace(" ", "") for phrase in self.verbs - english.LIGHT_VERBS)
        makes = not verb or verb.word in english.LIGHT_VERBS | {"leave", "request"} or verb.senses & _MAKES
        if makes and not self.reads:
            self.verb_stems |= stems(self.nouns)  # "Refund" for issue_refund; not "order" for cancel_order.
            self.senses |= {sense for sense, things in english.DEEDS.items() if things & set(self.nouns)}
        self.described = set(split_name(without_samples(tool.description))) | set(name)
        if self.senses & {"add", "create"} and any(s.counts or s.words[-1] == "product" for s in self.slots):
            self.senses |= {"add", "buy"}
        if name in (["place", "order"], ["submit", "order"]) and not self.slots:
            self.senses.add("pay")
        amounts = any((s.kind == "number" and not s.identifies) or "amount" in s.words for s in self.slots)
        needs_money = any(slot.required and slot.named(english.MONEY_NAMES) for slot in self.slots)
        if not amounts or ("invoice" in self.senses and "pay" not in self.senses):
            self.senses.discard("transfer")  # Here "move" or "send" is not about paying.
        elif needs_money and "transfer" in self.senses:
            self.senses.discard("send")  # Money is sent, and never emailed.
        self.moods: set[str] = set()
        for slot in self.slots:
            self._learn_slot(slot, [*name, ".", *said])
        self.declared_verbs = frozenset(self.verbs)
        for sentence, args in tool.examples.items():
            self._learn_example(sentence, args, now)
        self.vocabulary = with_synonyms(stems(self.described - english.FUNCTION_WORDS)) | self.noun_stems

    def _described_verbs(self, said: list[str]) -> list[Verb]:
        """The verbs that open the summary, as in "Turns a light on" or "Cancel or void an order"."""
        verbs = []
        for at in (0, 2):
            base = lemmas(said[at]).get("VERB") if at < len(said) else None
            if not base or said[at] in english.FUNCTION_WORDS or said[at].endswith("ed"):
                break
            verbs.append(verb_from([base[0], *said[at + 1 : at + 5]], 0)[0])
            if said[1:2] != ["or"]:
                break
        return verbs

    def _named_verb(self, name: list[str], described: list[Verb]) -> tuple[Verb | None, list[str]]:
        """The verb in the tool's name, and the name's other words."""
        tests: tuple[Callable[[int], bool], ...] = (
            lambda at: at == 0 and name[0] in ("add", "create", "send", "set"),
            lambda at: any(name[at] == verb.word for verb in described),
            lambda at: name[at] in english.KNOWN_VERBS or name[at] in english.LIGHT_VERBS,
            lambda at: at == 0 and (is_verb(name[0]) or not self.reads),
        )
        at = next((at for test in tests for at in range(len(name)) if test(at)), None)
        if at is None:
            return None, name
        verb, positions = verb_from(name, at)
        if not verb.particle and english.PARTICLES.intersection(name[at + 1 : at + 2]):
            verb, positions = Verb(verb.word, name[at + 1]), frozenset({at, at + 1})
        if self.reads and not verb.senses & english.READING_SENSES:
            positions = frozenset()  # As in order_status, it may be no verb at all.
        return verb, [word for index, word in enumerate(name) if index not in positions]

    def _learn_verb(self, verb: Verb) -> None:
        if self.reads and verb.word in ("return", "order", "book"):
            return
        self.verbs.add(verb.phrase)
        if verb.word not in ("get", "make", "give", "put") or verb.particle:
            reading = verb.senses & english.READING_SENSES
            self.senses |= reading if self.reads else verb.senses - reading

    def _learn_slot(self, slot: Slot, said: list[str]) -> None:
        if slot.kind != "flag":  # Its words would be explained without setting it.
            self.described |= {*slot.words, *split_name(slot.description)}
        for at, word in enumerate(said):
            before = [w for w in said[max(at - 2, 0) : at] if w not in english.DETERMINERS]
            if word in slot.words and before and before[-1] in english.PREPOSITIONS:
                slot.cues.add(before[-1])
        if " ".join(slot.words) in english.KIND_NAMES:
            slot.examples += self.nouns  # A kind of coffee is like "coffee", and not like "kind".
        if slot.identifies:
            entity = stems(slot.words[:-1]) or self.noun_stems | stems(_indefinite(said))
            slot.labels = with_synonyms(entity) | stems(slot.words[-1:])
        if not self.reads and self.senses <= {"change", "move", *_SWITCH}:
            # "Close ticket 5" calls for set_status, if "closed" is one of its values.
            states = [key[0] for key in slot.choices if len(key) == 1 and slot.kind == "enum"]
            states = [state for state in states if not state.endswith("ing")]
            if slot.kind == "flag":
                states = [*_SWITCH] if slot.named(english.SWITCH_NAMES) else slot.words
            for state in states:
                base = lemmas(state).get("VERB", (state,))[0]
                self.senses |= {state} & _SWITCH | {"finish"} & (senses_of(state) | senses_of(base))
                self.verbs |= {base, f"un{base}"} if slot.kind == "flag" else {base}

    def _learn_example(self, sentence: str, args: Mapping[str, Any], now: datetime) -> None:
        tokens = trim(tokenise(sentence, now.date()))
        values: set[int] = set()
        for slot in self.slots:
            given = args.get(slot.path[0])
            for value in given if isinstance(given, list) else [given]:
                if not isinstance(value, str | int | float) or isinstance(value, bool):
                    continue
                if isinstance(value, str):
                    slot.examples.append(value)
                span = _find(tokens, key_of(str(value)))
                values.update(span)
                lead = [t.word for t in tokens[: span.start] if t.word not in english.DETERMINERS][-1:]
                slot.cues.update(word for word in lead if word in english.PREPOSITIONS)
        self.described |= {t.word for at, t in enumerate(tokens) if at not in values and t.kind == "word"}
        if tokens:
            clause = next(openings(sentence, tokens, frozenset()))
            self.moods.add(clause.mood)
            if clause.verb_at and not clause.verb_at & values:
                self.verbs.add(clause.verb.phrase)
                if clause.verb.particle and not self.reads:
                    self.senses |= clause.verb.senses - english.READING_SENSES


def _reads(name: list[str], said: list[str], described: list[Verb]) -> bool:
    """Whether a tool that is not marked read-only sounds it, so that a question may call it."""
    if not name or {"in", "out"} & set(name[1:2]):
        return False
    if name[0] in _PLAINLY_READS or name[0] in ("is", "has") or set(said[:1]) & english.QUESTION_WORDS:
        return True
    opens_as_noun = not is_verb(name[0]) or name[0] in said[1:] or (len(name) == 1 and not senses_of(name[0]))
    tells = any(v.phrase in _PLAINLY_READS | {"return", "tell", "look up", "report"} for v in described)
    return opens_as_noun and (tells or said[:1] == ["the"])


def _indefinite(said: list[str]) -> list[str]:
    """The last thing that a summary calls "a" something: in "Put a label on an issue", what an id is of."""
    return [word for article, word in pairwise(said) if article in ("a", "an")][-1:]


def _find(tokens: Sequence[Token], key: tuple[str, ...]) -> range:
    for start in range(len(tokens)):
        for end in range(start + 1, min(start + len(key), len(tokens)) + 1):
            run = tokens[start:end]
            if key in (key_of(spelled(run)), key_of(" ".join(token.text for token in run))):
                return range(start, end)
    return range(0)


@dataclass
class App:
    """Everything that a request is read against."""

    profiles: list[Profile]
    meanings: Meanings
    now: datetime

    def __post_init__(self) -> None:
        self.named = {profile.name: profile for profile in self.profiles}
        phrases = frozenset(verb for profile in self.profiles for verb in profile.verbs)
        self.verbs = phrases | {phrase.split()[0] for phrase in phrases}
        slots = [slot for profile in self.profiles for slot in profile.slots if slot.kind == "name"]
        self.choice_words = frozenset(word for slot in slots for key in slot.choices for word in key)
        self.overviews = [p for p in self.profiles if p.reads and not any(slot.required for slot in p.slots)]
        ids = [slot for profile in self.profiles for slot in profile.slots if slot.identifies]
        self.nouns = stems(noun for profile in self.profiles for noun in profile.nouns)
        self.nouns |= stems(word for slot in ids for word in slot.words[:-1])
        # The words that would open a new command: they must not vanish into another one.
        self.commands = stems(self.verbs).union(*(profile.verb_stems for profile in self.profiles))

    def opens_command(self, clause: Clause, at: int) -> bool:
        rest = trim(clause.tokens[at:])
        if not rest or (rest[0].capitalised and not is_verb(rest[0].word)):
            return False
        senses = senses_of(rest[0].word) if rest[0].word in _PLAIN_COMMANDS else frozenset()
        if any(senses & profile.senses for profile in self.profiles):
            return True
        return rest[0].word in self.verbs or (is_verb(rest[0].word) and stem(rest[0].word) in self.commands)
