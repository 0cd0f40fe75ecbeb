"""What it costs to take a word as no part of any value. A word that the tool cannot explain is unread."""

from argi_actions.local import _english as english
from argi_actions.local._clauses import Clause
from argi_actions.local._lexicon import lemmas, reverses, senses_of, singular, stem, stems
from argi_actions.local._profiles import App, Profile

UNREAD = 10.0  # More than any other doubt.
PARAPHRASE = 1.0  # The encoder takes the word for one of the tool's nouns.


def word_cost(clause: Clause, at: int, profile: Profile, app: App) -> float:
    token = clause.tokens[at]
    word = token.word
    if at in clause.verb_at:
        return 0.0
    if word == "today" and _asks_about_now(clause, at, profile):
        return 0.3
    if token.text.lower() == "one" and _counts_nothing(clause, at, profile):
        return 0.0
    if word in english.NEGATIONS or token.kind not in ("word", "mark"):
        return UNREAD
    if word in english.SEPARATORS:
        following = stem(clause.word(at + 1 + (clause.word(at + 1) in english.DETERMINERS)))
        labelled = any(following in slot.labels for slot in profile.slots)
        another = app.opens_command(clause, at + 1) or (word != "," and following in app.nouns | app.commands)
        return UNREAD if another and not labelled else 0.1
    if word == "x" and any(slot.counts for slot in profile.slots):
        return 0.0
    if word in ("on", "off") and clause.word(at + 1) == "" and not profile.reads:
        return 0.0 if word in profile.senses and not clause.verb.senses & {"on", "off"} else UNREAD
    if word == "'s" and clause.word(at + 1) in english.FILLERS | {""}:
        return UNREAD  # It owns nothing, so it ends a name: "at Luigi's".
    if word in english.PRAISE and "search" in profile.senses:
        return 0.1
    if word in english.FILLERS or (word in ("$", "£", "€") and clause.word(at + 1)[:1].isdigit()):
        return 0.0
    if profile.reads and (word in english.SHOW_PADDING | english.QUESTION_WORDS | english.AUXILIARIES):
        return 0.0
    if word in english.FUNCTION_WORDS:
        return 0.0 if _little_word_fits(clause, at, profile, app) else UNREAD
    if token.kind == "mark":
        return UNREAD
    if at == 0 and clause.mood == "bare" and not clause.borrowed and not profile.reads and senses_of(word):
        # Taken as a noun, "sell" in "sell 10 shares" would pass for a word about stock.
        return 0.0 if token.stem in stems(profile.described) else UNREAD
    if token.stem in profile.vocabulary or ("-" in word and set(word.split("-")) <= profile.described):
        return 0.0
    if any(token.stem in slot.labels for slot in profile.slots if slot.kind != "flag"):
        return 0.0
    return _stranger_cost(clause, at, profile, app)


def _counts_nothing(clause: Clause, at: int, profile: Profile) -> bool:
    """As in "this one", or in "one way" where the tool's own description says so."""
    own = any(f"one {clause.word(at + 1)} " in text.lower().replace("-", " ") for text in profile.texts[:2])
    return own or clause.word(at - 1) in ("this", "that")


def _asks_about_now(clause: Clause, at: int, profile: Profile) -> bool:
    """In "what is the weather today", the day narrows nothing."""
    past = any(token.word in ("did", "was", "were", "have") for token in clause.tokens)
    dated = any(slot.kind in ("date", "datetime") for slot in profile.slots)
    return clause.mood == "question" and not (past or dated) and at == len(clause.tokens) - 1


def _little_word_fits(clause: Clause, at: int, profile: Profile, app: App) -> bool:
    word = clause.word(at)
    if word in english.AUXILIARIES:
        return clause.mood in ("statement", "answer") or (word in ("is", "be") and len(profile.slots) > 1)
    if word in english.EVERYTHING:
        thing = next((t.word for t in clause.tokens[at + 1 :] if t.word not in english.FILLERS), "")
        if "remove" in profile.senses and singular(thing) in app.choice_words:
            return True  # "All the apples" is one call, and "all the tasks" is not.
        return not any(slot.required or slot is profile.subject for slot in profile.slots)
    if word in ("something", "someone", "few", "several", "stuff", "things"):
        return any(slot.required for slot in profile.slots)
    if word in ("more", "another"):
        return "add" in profile.senses or clause.word(at + 1) == "about"
    if word in ("up", "down"):  # Harmless beside a target ("down to 5"), but not beside a step ("down 5").
        return word in profile.described or any(token.word == "to" for token in clause.tokens)
    return word in profile.described or (word == "only" and "change" in profile.senses)


def _stranger_cost(clause: Clause, at: int, profile: Profile, app: App) -> float:
    """The cost of a word that the tool never uses."""
    token = clause.tokens[at]
    word = singular(token.word)
    if word == "new" and profile.senses & {"add", "create", "book", "record", "send", "start"}:
        return 0.1
    if word in ("item", "product", "entry") or (profile.reads and senses_of(word) & english.READING_SENSES):
        return 0.3
    holders = stems(english.HOLDERS)
    if profile.reads and any(token.stem in other.noun_stems for other in app.overviews):
        return UNREAD  # Another tool shows that.
    placed = any(t.word in english.PREPOSITIONS | {"off"} for t in clause.tokens[max(at - 3, 0) : at])
    has_other_holder = profile.vocabulary & holders - profile.noun_stems
    if placed and token.stem in holders and (word == "shopping" or not has_other_holder):
        return 0.3
    if word in english.HOLDERS and (word == "shopping" or (word == "list" and profile.senses & {"clear"})):
        return 0.3
    last = clause.tokens[-1]
    looks_into = not profile.slots and last.word in english.HOLDERS and last.stem in profile.noun_stems
    if word in app.choice_words and clause.mood == "question" and looks_into:
        return 0.5  # "How many apples are in my basket?" is answered by showing the basket.
    is_purpose = clause.word(at - 1) == "to" and word in ("watch", "see", "visit", "read", "stay")
    is_finding = word in english.FINDINGS and token.stem not in app.nouns
    if "search" in profile.senses and (is_purpose or is_finding):
        return 0.3  # "A film to watch", "a place to eat"
    if token.stem in app.nouns or token.stem in app.commands or token.word in english.KNOWN_VERBS:
        return UNREAD  # It belongs to another action.
    forms = lemmas(token.word)
    narrows = "NOUN" not in forms and ("ADJ" in forms or token.word.endswith("ed") or not profile.reads)
    if narrows or not forms or any(reverses(word, known) for known in profile.described):
        return UNREAD
    likeness = app.meanings.likeness(word, profile.topic)
    return PARAPHRASE if likeness >= (0.52 if profile.reads else 0.62) else UNREAD
