"""Whether a clause, with every word explained, says enough to call a tool."""

import re
from collections.abc import Sequence

from argi_actions.local import _english as english
from argi_actions.local._clauses import Clause, spelled
from argi_actions.local._leftovers import PARAPHRASE, word_cost
from argi_actions.local._lexicon import is_past, is_verb, lemmas, singular, stem, stems
from argi_actions.local._profiles import App, Profile
from argi_actions.local._spans import OF_A_KIND, resembles
from argi_actions.local._tokens import Token
from argi_actions.local._values import UNSETTLED, Value

_SHOW_MINE = re.compile(
    r"(?:(?:list|show)(?: me)?(?: all| everything)?|what (?:do i have|have i got|is left)(?: so far| left)?) "
)
# Text that makes a thing of its own, puts one somewhere else, or hangs on a condition.
_ELSEWHERE = re.compile(r"^an? | (?:to|in|into|from|of|on) my | (?:called|named|if|or|as an?) |^\w+ : ")
_WANTS_ONE = re.compile(r"(?:get (?:me |us )?)?an? ")
_SOMEWHERE = re.compile(r" (?:to|into|from|out of|off) ")
_GENERAL = english.words("add create record remove change")
_PLAINLY_OF_A_KIND = 0.5  # "Kitchen" is this close to "room", and "oven" is not.


class Evidence:
    """What speaks for one tool. Any words can fill a name or a text, so those prove little."""

    def __init__(
        self, clause: Clause, profile: Profile, values: Sequence[Value], unread: Sequence[int], app: App
    ) -> None:
        self.clause, self.profile, self.values, self.app = clause, profile, values, app
        self.free = [v for v in values if v.slot.kind in ("name", "text") and not v.known]
        self.texts = [value for value in self.free if value.slot.kind == "text"]
        self.loose = {at for value in self.free for at in _own_words(clause, value)}
        said = [at for at in range(len(clause.tokens)) if at not in self.loose and at not in unread]
        self.mentioned = {clause.tokens[at].stem for at in said}
        self.named = self._names_tool(said)
        # An optional "medium" beside free text may be a word of that text.
        telling = [v for v in values if v.slot.kind != "flag" and (v.slot.required or not self.texts)]
        self.known = any(value.known for value in telling)
        self.counted = any(v.slot.counts and clause.word(v.end - 1) not in ("a", "an") for v in values)
        # An amount may come with the unit that its parameter is named for.
        units = (value.slot.unit for value in values if value.slot.kind == "number")
        self.measured = any(stem(unit) in self.mentioned for unit in units if unit)
        settled = {value.slot for value in values if value.value is not UNSETTLED}
        self.missing = sum(slot.required and slot not in settled for slot in profile.slots)
        self.likeness = app.meanings.likeness(clause.typed().lower(), profile.texts)

    @property
    def doubt(self) -> float:
        """A cost that ranks this tool against others that the clause also fits."""
        unsaid = sum(stem(noun) not in self.mentioned for noun in self.profile.nouns)
        only_shows = self.profile.reads and "search" not in self.profile.senses
        return (
            2 * (1 - self.likeness)
            + 0.6 * (self.missing + (not self.named))
            + 0.2 * unsaid
            + 2.0 * (self._wants_one() and only_shows)
            + 1.0 * (self.clause.verb.senses == {"search"} and not self.profile.reads)
            + 1.5 * (self.clause.mood == "wish" and self.profile.reads and not self.named)
        )

    def suffices(self, grade: str) -> bool:
        """The less the verb says (see `Fit`), the more the rest of the clause must."""
        clause, profile = self.clause, self.profile
        if clause.mood == "answer" or (clause.borrowed and not self.values and not self.named):
            return bool(self.values)
        if self._lacks_state() or (not self.named and any(map(self._names_a_kind, self.free))):
            return False
        if len(clause.tokens) == 1 and clause.verb.phrase in profile.verbs - profile.declared_verbs:
            return False  # An example's "confirm the order" does not make "confirm" a command.
        if profile.reads and (grade != "own" or clause.verb.senses == {"show"}):
            return self._asks_to_see()
        if grade == "loose":
            return self._reports_it() if clause.mood == "statement" else self._implies_the_deed()
        if grade != "own" and clause.verb.phrase == "make" and self.free and self.free[0].start == 1:
            return "change" in profile.senses  # "Make Ann an admin" makes no new Ann.
        if self.named or self.known or (grade == "own" and self.measured):
            return True
        if grade == "kindred":
            is_telling = (self.counted and len(self.values) > 2) or (self.measured and not self.free)
            return is_telling and not self.missing
        if clause.verb.phrase == "put" and grade == "synonym":
            return bool(self.mentioned & stems(english.HOLDERS)) and self._fit_the_verb()
        if clause.verb.particle in ("it", "that") and self.free:
            return self.counted and all(map(_takes_goods, self.free))  # "Make it 4 pears"
        # Even a tool's own "open" or "send" does not make any words a ticket or a message.
        of_any_words = clause.verb.phrase in ("send", "open", "raise", "start") and self.texts
        is_broad = grade == "synonym" and clause.verb.phrase in english.BROAD_VERBS
        if is_broad or (of_any_words and profile.nouns):
            return bool(self.values) and (self._described() or self._are_plain_values())
        return (grade == "own" or bool(self.values)) and self._fit_the_verb()

    def _wants_one(self) -> bool:
        """ "I need an appointment" asks for one, and not for the list of them."""
        return self.clause.mood in ("wish", "command") and bool(_WANTS_ONE.match(spelled(self.clause.tokens)))

    def _names_tool(self, said: list[int]) -> bool:
        clause, profile = self.clause, self.profile
        lists = any(noun in english.HOLDERS or singular(noun) != noun for noun in profile.nouns)
        return (
            bool(self.mentioned & profile.noun_stems)
            or any(word_cost(clause, at, profile, self.app) == PARAPHRASE for at in said)
            or ("clear" in profile.senses and clause.verb.phrase == "start over")
            or ("clear" in profile.senses and any(clause.word(at) in english.EVERYTHING for at in said))
            or (profile.reads and lists and "my list " in spelled(clause.tokens))
        )

    def _names_a_kind(self, value: Value) -> bool:
        """Whether a would-be value shows that the clause is about another kind of thing."""
        positions = _own_words(self.clause, value)
        run = [self.clause.tokens[at] for at in positions]
        if not run or run[0].kind == "quoted":
            return False
        is_text, goods = value.slot.kind == "text", _takes_goods(value)
        if is_text and not self.profile.reads:
            moves = not is_verb(run[0].word) and _SOMEWHERE.search(spelled(run))
            if moves or (self.profile.nouns and _ELSEWHERE.search(spelled(run))):
                return True
        if is_text and "search" in self.profile.senses and self._is_anothers_search(run):
            return True
        first, last = run[0], run[-1]
        if first.capitalised or first.kind != "word":
            return False
        heads = {first.stem} if goods or is_text or not self.profile.nouns else {first.stem, last.stem}
        if heads & self.app.nouns - self.profile.vocabulary and not self.counted:
            return True  # "Delete contact Bob", in an app that has contacts.
        if "NOUN" not in lemmas(first.word) or not self.profile.nouns or "search" in self.profile.senses:
            return False
        if self.measured or resembles(first.word, value.slot, self.app, _PLAINLY_OF_A_KIND):
            return False  # "Van 3" is a vehicle.
        # "Delete user Bob" is about a user, and "create an invoice" about an invoice.
        if len(run) == 2 and (last.kind != "word" or (last.capitalised and not (goods or is_text))):
            return last.word != "0" and bool(self.clause.verb.senses & (_GENERAL | {"finish"}))
        indefinite = self.clause.word(positions[0] - 1) in ("a", "an")
        return indefinite and not goods and not (value.slot.examples and self._is_of_its_kind(value))

    def _is_anothers_search(self, run: Sequence[Token]) -> bool:
        """ "Find a cheap course" is no search for tutors, in an app that searches for courses too."""
        others = (p for p in self.app.profiles if "search" in p.senses and p is not self.profile)
        theirs = stems(noun for other in others for noun in other.nouns) - self.profile.vocabulary
        return bool(self.profile.nouns) and any(token.stem in theirs for token in run)

    def _lacks_state(self) -> bool:
        """To call mark_paid, "mark" is not enough."""
        marks = self.clause.verb.phrase == "mark" and self.profile.texts[0].startswith("mark ")
        state = self.profile.nouns[-1] if marks and self.profile.nouns else ""
        return (is_past(state) or "ADJ" in lemmas(state)) and stem(state) not in self.mentioned

    def _described(self) -> bool:
        verbs = self.profile.verb_stems | stems(english.LIGHT_VERBS)
        return bool(self.mentioned & self.profile.vocabulary - verbs)

    def _alike(self) -> bool:
        return all(map(self._is_of_its_kind, self.free))

    def _is_of_its_kind(self, value: Value) -> bool:
        least = OF_A_KIND if value.slot.choices or value.slot.examples else _PLAINLY_OF_A_KIND
        return resembles(str(value.value), value.slot, self.app, least)

    def _is_announced(self, value: Value) -> bool:
        own = _own_words(self.clause, value)
        return not own or own[0] > value.start or self.clause.tokens[own[0]].kind == "quoted"

    def _are_plain_values(self) -> bool:
        """Whether the values could hardly be anything else, as in "send $20 to Ann"."""
        names = [value for value in self.free if value not in self.texts]
        if not all(self._is_announced(text) and len(self.values) > 1 for text in self.texts):
            return False
        return self._fit_the_verb() and all(
            self._is_of_its_kind(name) or (len(self.values) > 1 and not _takes_goods(name)) for name in names
        )

    def _fit_the_verb(self) -> bool:
        """Whether the verb alone can carry these values, in a clause that does not name the tool."""
        bare = [value for value in self.free if not self._is_announced(value)]
        if bare and self.clause.verb.senses & _GENERAL and self.profile.nouns:
            # "Add 3 apples" adds no label to issue 3, and no expense of 3.
            others = [value.slot for value in self.values if value not in self.free]
            numbered = any(slot.kind == "number" for slot in others)
            if any(slot.identifies for slot in others) or (numbered and bare[0].slot.kind == "text"):
                return False
        if sum(value.slot.kind == "name" and not self._is_proper(value) for value in bare) > 1:
            return False
        return all(self._is_object(value) or self._is_of_its_kind(value) for value in bare)

    def _is_proper(self, value: Value) -> bool:
        run = [self.clause.tokens[at] for at in _own_words(self.clause, value)]
        return any(t.capitalised or t.kind != "word" for t in run) or not any(lemmas(t.word) for t in run)

    def _is_object(self, value: Value) -> bool:
        """Whether any name may be the verb's object: true of add_item(product), not of book_table(city)."""
        profile, slot = self.profile, value.slot
        if slot.kind == "text" or _takes_goods(value) or self._is_proper(value):
            return True
        if slot.named(english.PERSON_NAMES):
            return " " not in str(value.value)  # Many first names are words too.
        return not profile.nouns or bool(slot.labels & profile.noun_stems) or slot.words == ["name"]

    def _reports_it(self) -> bool:
        """ "I spent $12 on food" is worth recording, and "I recorded it" is not."""
        deeds = self.profile.verb_stems - self.profile.noun_stems
        done_already = any(token.stem in deeds for token in self.clause.tokens)
        return bool(self.values) and bool(self.mentioned & self.profile.vocabulary) and not done_already

    def _asks_to_see(self) -> bool:
        clause, profile = self.clause, self.profile
        if clause.mood == "wish" and not self.named and "search" not in profile.senses:
            return False  # "I need eggs" is not a question about eggs.
        makes = self._wants_one() or clause.verb.phrase in ("make", "place", "issue", "start")
        if makes and profile.texts[0].startswith("list ") and "search" not in profile.senses:
            return "list" in self.mentioned  # To make a chart is to show one, but to make a booking is not.
        if spelled(clause.tokens).startswith("who is ") and self.free and not self.missing:
            return bool(english.PERSON_NAMES & {*profile.topic})
        tells = self.known and (clause.mood != "bare" or "bare" in profile.moods)  # "Bread" asks no price.
        if self.named or tells or ("search" in clause.verb.senses & profile.senses and self._fit_the_verb()):
            return True
        asks_as_described = clause.word(0) in {"where", "who", "when"} & profile.described
        if asks_as_described and self.free and self._fit_the_verb():
            return not self.missing
        if clause.borrowed and self._alike():
            return True
        if _SHOW_MINE.fullmatch(spelled(clause.tokens)):
            shows_holder = not self.missing and bool(english.HOLDERS & {*profile.nouns})
            return shows_holder or self.app.overviews == [profile]
        described = self._described() and not self.missing
        return self.likeness >= ((0.35 if self._alike() else 0.45) if described else 0.7)

    def _implies_the_deed(self) -> bool:
        """With no verb to go by, the clause must name the deed ("a refund") or ask for something to be had."""
        clause, profile = self.clause, self.profile
        if any(is_past(token.word) for token in clause.tokens if token.stem in profile.verb_stems):
            return False
        bare = clause.mood == "bare"
        deed = self.mentioned & profile.verb_stems - (profile.noun_stems if bare else frozenset())
        if deed and (self.named or not (profile.nouns and self.free)):
            return True
        if self.likeness >= 0.85 and clause.mood in profile.moods:
            return True
        if "make" in profile.verbs and self.known and clause.word(0) in ("a", "an"):
            return True
        names_a_setting = bare and "set" in profile.verbs and clause.word(0) in profile.nouns
        if names_a_setting and self.values and not self.free:
            return True  # "Timer 30 seconds"
        if not profile.senses & english.ACQUIRING_SENSES:
            return False
        if clause.mood == "command" and clause.verb.word not in english.TAKING_VERBS:
            return self.named
        of_its_kind = self.known or (bool(self.free) and self._alike())
        goods = self.counted and any(_takes_goods(value) and not value.slot.choices for value in self.free)
        if bare:
            plural = any(singular(str(value.value)) != str(value.value) for value in self.free)
            enough = len(self.values) > (0 if self.missing else 1)
            ordered = self.counted or (clause.word(0) in ("a", "an") and bool(self.free))
            bought = goods and plural and "buy" in profile.senses
            return (ordered and of_its_kind) or bought or (self.named and enough)
        return self.named or of_its_kind or goods


def _takes_goods(value: Value) -> bool:
    return bool(value.slot.choices) or value.slot.named(english.GOODS_NAMES)


def _own_words(clause: Clause, value: Value) -> list[int]:
    """The positions of the value itself, without the words that announce it."""
    span, tokens = range(value.start, value.end), clause.tokens
    if isinstance(value.value, list):
        return [at for at in span if any(tokens[at].text in str(item) for item in value.value)]
    length = len(value.value) + 2 * (tokens[span[-1]].kind == "quoted")
    return [at for at in span if tokens[span[-1]].end - tokens[at].start <= length]
