"""How a clause opens: its mood, and its verb once the courtesies are set aside."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from argi_actions.local import _english as english
from argi_actions.local._lexicon import is_verb, lemmas, senses_of
from argi_actions.local._tokens import NO_TOKEN, Token

_PREAMBLE = re.compile(
    r"(?:(?:hi|hello|hey)(?: there)?|good (?:morning|afternoon|evening)|ok|okay|oh|so|well|right|alright|yes"
    r"|yeah|great|sure|first(?= [a-z,])|next(?= ,)|finally|lastly|afterwards|after that|actually|sorry|please"
    r"|oops|whoops|um|uh|hmm|btw|i (?:think|guess)(?= i | we )|(?:i am|we are) going to(?= need)"
    r"|it would be (?:great|nice|good|helpful) if you (?:can|could|would)|is it possible (?:for you )?to"
    r"|pls|plz|kindly|just|now|quickly|also|plus|then|and|thanks|thank you|[,.!;-]"
    r"|(?:can|could|would|will) you(?: be able to| mind| possibly)?|(?:can|could|shall) we(?! get| have)"
    r"|i (?:was wondering|wonder) if you (?:can|could)|do not forget to|let us|let me|go ahead and|try to"
    r"|help me(?: to)?|help(?= find)|(?:i|we) (?:need|would like) (?:some |your |a )?help(?: to| with| in)?"
    r"|(?:(?:i|we) )?(?:would |really |just |also |now )*(?:want|need|like|love|wish|have)(?: you)? to"
    r"|(?:i am|we are) (?:ready|trying|looking|going|hoping) to|(?:it is )?time to|ready to"
    r"|(?:i am|we are)(?= looking| searching)|(?:i|we) will(?! have| take| get| not)"
    r"|(?:i am|we are) (?:all )?(?:done|finished)(?= ,| \.)|that is (?:all|it|everything)(?= ,| \.)"
    r"|(?:i am|we are) (?:so |really |very |kinda |feeling |getting )*(?:hungry|thirsty|bored|tired|in a hurry)"
    r"|(?:i am|we are) going (?:on holiday|on vacation|on a trip)"
    r"|(?:can|could|may) i(?: please)?(?= see| view| check (?!out)| know| find)) "
)
WISH = re.compile(
    r"(?:(?:(?:i|we) )?(?:really |just |also |still )*"
    r"(?:want|need|would (?:really |also |just )*(?:like|love|need))"
    r"|(?:i|we) will (?:also )?(?:have|take|get)|(?:can|could|may) (?:i|we)(?: please| also)? (?:get|have)"
    r"|(?:i am|we are) interested in) "
)
CORRECTING = re.compile(
    r"(?:(?:make|change|set|switch|update) (?:it|that|them|those)(?: to| for)?|i (?:meant|mean|said)"
    r"|(?:it|that) should (?:be|have been)|(?:make|change|set|switch|update)(?= the | to )|rather"
    r"|do(?! not| you| i| we)) "
)
_SIGN_OFF = re.compile(
    r"(?:please|pls|plz|thanks(?: a lot)?|thank you(?: very much| so much)?|thx|cheers|for (?:me|us)|as well"
    r"|[,.?!] (?:(?:can|could|would|will) you |please )+(?:help (?:me )?(?:to )?)?"
    r"(?:find|search(?: for)?|look for|suggest|recommend) (?:me )?(?:(?:a|the) (?:good|nice|best) )?(?:1|some)"
    r"|, i (?:think|(?:have )?changed my mind)"
    r"|if you (?:can|could|do not mind)|if possible|when you can|(?:can|could|would|will) you|[,.!?;]) "
)
# A message keeps its own "thank you".
_LAST_MARK = re.compile(r"(?:[,.!?;]|[,.] (?:please|thanks|thank you)) ")
# A question about how things work, or about what to do, asks for no action at all.
_MUSING = re.compile(r"(?:how (?:do|can|would|should|to|does)|what (?:if|happens|would)|why|should|can i) ")
_EXISTS = re.compile(
    r"(?:do you (?:have|sell|stock|carry|offer|know(?: of)?(?= any| some| a ))|have you got|(?:is|are) there"
    r"|any|got any) "
)
_WHETHER = re.compile(r"(?:tell me|check|see|know|find out) (?:if|whether) ")
_NO_LONGER = re.compile(r"(?:i|we) (?:no longer|do not(?=.* anymore $)) (?:want|need)(?= the | my | our ) ")
_CALCULATE = re.compile(r"(?:(?:what|how much) is|calculate|compute|work out) ")
_DO_A = re.compile(r"do (?=an? )")  # "Do a backup" is no question.
_FINISHED = english.words("done finished completed complete resolved")


@dataclass(frozen=True)
class Verb:
    word: str = ""
    particle: str = ""
    senses: frozenset[str] = frozenset()

    @property
    def phrase(self) -> str:
        return f"{self.word} {self.particle}".strip()

    @classmethod
    def of(cls, word: str, particle: str = "") -> "Verb":
        return cls(word, particle, senses_of(f"{word} {particle}".strip()))


_MARK_DONE = Verb("mark", "done", senses_of("done"))


@dataclass(frozen=True)
class Clause:
    source: str
    tokens: Sequence[Token]
    mood: str  # command, wish, question, musing, statement, sum, bare or answer
    verb: Verb = Verb()
    verb_at: frozenset[int] = frozenset()  # Empty if the verb is borrowed or implied.
    borrowed: bool = False

    def token(self, at: int) -> Token:
        """The token at a position. Past either end it is an empty one, so that no rule checks the bounds."""
        return self.tokens[at] if 0 <= at < len(self.tokens) else NO_TOKEN

    def word(self, at: int) -> str:
        return self.token(at).word

    def typed(self, start: int = 0, end: int | None = None) -> str:
        run = self.tokens[start:end]
        return self.source[run[0].start : run[-1].end] if run else ""


def spelled(tokens: Sequence[Token]) -> str:
    return "".join(f"{token.word} " for token in tokens)


def placed(tokens: Sequence[Token]) -> Iterator[tuple[Token, int]]:
    """Each token, with where it starts in `spelled(tokens)`."""
    return zip(tokens, accumulate((len(token.word) + 1 for token in tokens), initial=0), strict=False)


def after(pattern: re.Pattern[str], tokens: Sequence[Token]) -> Sequence[Token] | None:
    """The tokens that follow `pattern`, if they open with it."""
    match = pattern.match(spelled(tokens))
    if match is None:
        return None
    return [token for token, start in placed(tokens) if start >= match.end()]


def before(pattern: re.Pattern[str], tokens: Sequence[Token]) -> Sequence[Token]:
    """The tokens less the ending that `pattern` matches, if there is one."""
    ends = (at for at in range(len(tokens)) if pattern.fullmatch(spelled(tokens[at:])))
    return tokens[: next(ends, len(tokens))]


def is_dictated(tokens: Sequence[Token]) -> bool:
    return any(token.word in ("saying", "says", ":") for token in tokens[:-1])


def trim(tokens: Sequence[Token]) -> Sequence[Token]:
    """The tokens without the courtesies at either end."""
    while (rest := after(_PREAMBLE, tokens)) is not None:
        tokens = rest
    while len(rest := before(_LAST_MARK if is_dictated(tokens) else _SIGN_OFF, tokens)) < len(tokens):
        tokens = rest
    return tokens


def openings(source: str, tokens: Sequence[Token], app_verbs: frozenset[str]) -> Iterator[Clause]:
    """Each way to take a trimmed clause: "order 5" may be a command or a thing."""
    first = tokens[0].word
    if sum_ := _arithmetic(source, tokens):
        yield sum_
    elif wanted := after(WISH, tokens):
        yield Clause(source, wanted, "wish")
    elif _MUSING.match(spelled(tokens)):
        yield Clause(source, tokens, "musing")
    elif sought := after(_EXISTS, tokens):
        yield Clause(source, sought, "question", Verb(senses=frozenset({"search"})))
    elif asked := after(_WHETHER, tokens):
        yield Clause(source, asked, "question")
    elif unwanted := after(_NO_LONGER, tokens):
        thing = [token for token in unwanted if token.word != "anymore"]
        yield Clause(source, thing, "command", Verb.of("remove"))
    elif first in english.QUESTION_WORDS and spelled(tokens[-2:]) == "to do ":
        start, end = tokens[-2].start, tokens[-1].end
        todo = Token("word", "todo", source[start:end], start, end)
        yield Clause(source, [*tokens[:-2], todo], "question")
    elif first in english.QUESTION_WORDS or (first in english.AUXILIARIES and not after(_DO_A, tokens)):
        yield Clause(source, tokens, "question")
    else:
        at = _verb_position(tokens, app_verbs)
        if at is not None:
            verb, positions = verb_from([token.word for token in tokens], at, app_verbs)
            yield Clause(source, tokens, "command", verb, positions)
            if verb.particle not in ("", "it", "that"):
                yield Clause(source, tokens, "command", Verb.of(verb.word), frozenset({at}))
        is_done = len(tokens) == 3 and tokens[1].kind == "number" and tokens[2].word == "done"
        if is_done and first not in english.KNOWN_VERBS:  # "Task 3 done"
            yield Clause(source, tokens[:-1], "command", _MARK_DONE)
        if first in ("i", "we") or any(token.word in english.AUXILIARIES for token in tokens):
            yield _statement(source, tokens)
        elif at is None or _may_be_noun(tokens, at):
            switch = tokens[-1].word
            if switch in ("on", "off") and at is None:
                yield Clause(source, tokens, "command", Verb.of("turn", switch), frozenset({len(tokens) - 1}))
            yield Clause(source, tokens, "bare")


def _arithmetic(source: str, tokens: Sequence[Token]) -> Clause | None:
    """In "what is 6 times 7", the operator is the verb."""
    tokens = after(_CALCULATE, tokens) or tokens
    verb = english.OPERATORS.get(spelled(tokens[1:-1]).strip())
    if verb and tokens[0].kind == tokens[-1].kind == "number":
        return Clause(source, tokens, "sum", Verb(verb), frozenset(range(1, len(tokens) - 1)))
    return None


def _may_be_noun(tokens: Sequence[Token], at: int) -> bool:
    forms = lemmas(tokens[at].word)
    has_object = at + 1 < len(tokens) and tokens[at + 1].word in english.DETERMINERS | english.PRONOUNS
    phrasal = verb_from([token.word for token in tokens], at)[0].particle not in ("", "for")
    return not has_object and not phrasal and ("NOUN" in forms or not forms)


def _statement(source: str, tokens: Sequence[Token]) -> Clause:
    """ "Task 3 is done" and "I finished task 3" are commands in all but form."""
    words = [token.word for token in tokens]
    if words[-1] in _FINISHED and words[-2:-1] in (["is"], ["are"]):
        return Clause(source, tokens[:-2], "command", _MARK_DONE)
    opening = re.compile(rf"(?:i|we) (?:have |am |just )*(?:{'|'.join(_FINISHED)})(?: with)? ")
    if rest := after(opening, tokens):
        return Clause(source, rest, "command", _MARK_DONE)
    return Clause(source, tokens, "statement")


def _verb_position(tokens: Sequence[Token], app_verbs: frozenset[str]) -> int | None:
    known = [t.word in app_verbs or t.word in english.KNOWN_VERBS for t in tokens]
    joined = "".join(token.word for token in tokens[:2])  # "Back up" for backup.
    if known[0] or joined in app_verbs or tokens[0].word in english.LIGHT_VERBS or _is_gerund(tokens):
        return 0
    if tokens[0].word in english.PREPOSITIONS or tokens[0].kind in ("date", "time"):
        for at in range(1, len(tokens)):
            if known[at] and (tokens[at - 1].word == "," or tokens[at - 1].kind != "word"):
                return at
    if tokens[0].word in english.FUNCTION_WORDS or tokens[0].kind != "word":
        return None
    if len(tokens) > 2 and tokens[1].word in app_verbs:
        return 1  # After an adverb: "permanently delete".
    return 0 if is_verb(tokens[0].word) or not lemmas(tokens[0].word) else None


def _is_gerund(tokens: Sequence[Token]) -> bool:
    """What is left of "I am looking for" or "would you mind adding", as against the noun in "booking 5"."""
    forms = lemmas(tokens[0].word)
    if len(tokens) < 2 or not tokens[0].word.endswith("ing") or not senses_of(forms.get("VERB", ("",))[0]):
        return False
    seeks = "search" in senses_of(forms["VERB"][0]) and tokens[1].kind == "word"
    return seeks or "NOUN" not in forms or tokens[1].word in english.DETERMINERS | {"for"}


def verb_from(
    words: Sequence[str], at: int, app_verbs: frozenset[str] = frozenset()
) -> tuple[Verb, frozenset[int]]:
    """The verb at `at`, with its particle wherever that stands, and the positions of both."""
    word = words[at]
    if word.endswith("ing"):
        word = lemmas(word).get("VERB", (word,))[0]
    for later in range(at + 1, len(words)):
        particle, beside = words[later], later == at + 1
        closes = later + 1 == len(words) or words[later + 1] in english.FILLERS - english.DETERMINERS
        # "Put milk on the list" holds a preposition; "take milk off the list" and "turn it on" do not.
        apart = particle not in ("it", "that", "for", "at") and (closes or particle not in ("on", "in"))
        if (beside or apart) and (verb := Verb.of(word, particle)).senses:
            return verb, frozenset({at, later})
        own = {"into": "in"}.get(particle, particle)
        if (beside or apart) and own in english.PARTICLES and {f"{word} {own}", word + own} & app_verbs:
            return Verb(word, own), frozenset({at, later})
    return Verb.of(word), frozenset({at})
