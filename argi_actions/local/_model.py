"""`LocalModel`: the `Drafter` behind the model string "local"."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from fractions import Fraction
from itertools import takewhile
from typing import Any

from argi_actions.language._digits import digit_readings
from argi_actions.local._clauses import spelled, trim
from argi_actions.local._encoder import Encoder
from argi_actions.local._followups import FollowUp
from argi_actions.local._lexicon import Meanings, lemmas, split_name
from argi_actions.local._profiles import App, Profile
from argi_actions.local._request import Ambiguous, Document, Unsure, read_request
from argi_actions.local._revising import Question, Step, Steps, new_plan
from argi_actions.local._tokens import Token, tokenise
from argi_actions.planning._dialogue import Dialogue
from argi_actions.planning._drafter import Draft, DraftRequest
from argi_actions.plans._forms import form_of
from argi_actions.plans._revision import shown_document
from argi_actions.plans._steps import MASK
from argi_actions.tools import Tool

_MOST_NAMED = 15
_MOST_CHARACTERS = 1000
_MOST_TOKENS = 100
_UNDER_WAY = ("AWAITING_APPROVAL", "WAITING", "RUNNING")
_AGREEING = (
    r"(?:(?:y|yes|yeah|yep|yup|ok|okay|sure|fine|good|great|perfect|correct|right|confirm(?:ed)?|approved?"
    r"|proceed|continue|go(?: ahead| on| for it)?|(?:run|execute|do|confirm|approve{verbs}) (?:it|that|this|them)"
    r"|(?:run|execute)(?: the plan)?|(?:looks|sounds|that is|all) (?:good|right|fine|correct)|let us|please do"
    r"|please|now|and|then|[,.!]) )+(?:thanks |thank you |[.!] )*"
)
_USE_RUN = "I do not run plans myself. This one is still open: choose Run, or confirm it when asked."
_UNDER_WAY_ALREADY = "This plan has been started already. If it needs approval, I cannot give that."
_NOTICE = (
    "I am a small command matcher, and not a language model. For a real one, start argi with "
    '--model openai:gpt-5, or give Planner that name in place of "local".'
)
_ASKS_FOR_HELP = re.compile(
    r"(?:help|what (?:else )?(?:can|do) (?:you|i) (?:do|say|ask)|who are you|how does this work) "
)


class LocalModel:
    """An English command matcher for small apps. It answers when sure, and otherwise abstains.

    `folder` holds the encoder's files; by default they are downloaded once. `base_url` and `api_key`
    are what every model string is given, and are ignored.

    The encoder is `Xenova/all-MiniLM-L6-v2`. For a machine that is offline, fetch it elsewhere, and copy the
    folder. Then set `ARGI_LOCAL_MODEL` to that folder, or use the model string "local:FOLDER". Offline with
    no copy, the error gives the command that fetches it.

    It abstains from negation, conditions, alternatives, unknown verbs, questions about an action, and details
    that no parameter takes. A parameter's name tells it what kind of value fits, so use plain names such as
    `city` or `minutes`. It forgives a slip in a command, but never in a value. Where a follow-up could add
    or replace, it asks.
    """

    name = "local"

    def __init__(
        self, folder: str | None = None, *, base_url: str | None = None, api_key: str | None = None
    ) -> None:
        self._meanings = Meanings(Encoder.load(folder))
        lemmas("load")  # The dictionary loads on first use, which is not safe from several threads.

    def draft(self, request: DraftRequest) -> Draft:
        """A plan document for the request, or the reason for abstaining."""
        try:
            return Draft(document=self._document(request))
        except Ambiguous as question:
            return Draft(abstained=str(question))
        except Unsure as unsure:
            # While a question is open, the list of actions would only bury it.
            hint = "" if request.open_plans else f" {_abilities(request.tools)}"
            was_told = request.dialogue.was_told
            notice = f"\n{_NOTICE}" if was_told and not was_told(_NOTICE) else ""
            return Draft(abstained=f"{unsure}{hint}{notice}")

    def _document(self, request: DraftRequest) -> dict[str, Any]:
        now, text = request.now.replace(tzinfo=None), request.text
        tokens = _tokens_of(text, now)
        for token in tokens:
            is_digits = token.kind == "number" and re.fullmatch(r"[\d.,]+", token.text)
            if is_digits and Fraction(token.value) not in digit_readings(token.text, request.locale):
                raise Unsure(f"I read numbers the English way, so I am not sure what {token.text} means.")
        if _ASKS_FOR_HELP.fullmatch(spelled(trim(tokens))):
            raise Unsure("I match plain English commands to this app's actions.")
        profiles = [Profile(tool, request.choices, now) for tool in request.tools]
        return _read_message(text, tokens, request.dialogue, App(profiles, self._meanings, now))


def _abilities(tools: Sequence[Tool]) -> str:
    names = [" ".join(split_name(tool.name)) for tool in tools[:_MOST_NAMED]]
    return f"I know: {', '.join(names) or 'nothing'}{', and more' * (len(tools) > _MOST_NAMED)}."


def _read_message(source: str, tokens: Sequence[Token], dialogue: Dialogue, app: App) -> Document:
    """The document for the user's message. Raises `Unsure`."""
    earlier = list(_earlier_plans(dialogue, app))
    plan = next(iter(dialogue.open_plans), None)
    calls = [call for call in (plan.calls if plan else ()) if call.action in app.named]
    questions = plan.pending_params if plan else []
    asked = {c.id: frozenset(q.name.split(".")[0] for q in questions if q.step_id == c.id) for c in calls}
    steps = [Step(call.id, app.named[call.action], call.args, asked[call.id]) for call in calls]
    shown = [shown_document(call) for call in calls]
    since = list(takewhile(lambda other: any(step not in other for step in shown), earlier))
    is_behind = any(not app.named[step["action"]].reads for other in since for step in other)
    if is_behind and not questions:
        steps = []  # The plan was set aside, and the user has gone on to other things.
    is_open = bool(steps) and not is_behind
    last = [*steps, *_last_with_values(since, app)] if is_open else _last_with_values(earlier, app)
    if not tokens or not (steps or last):
        return new_plan(read_request(source, tokens, app))
    runs = [run for run in dialogue.notes.get("results", {}).values() if run["status"] in _UNDER_WAY]
    started = any({s["action"] for s in run["steps"].values()} >= {c.action for c in calls} for run in runs)

    def read(text: str, words: Sequence[Token], question: Question | None) -> Document:
        verbs = "".join(f"|{re.escape(verb)}" for step in steps for verb in step.profile.verbs)
        if question and (document := question.answer(trim(words) or words)):
            return document
        if re.fullmatch(_AGREEING.format(verbs=verbs), spelled(words)):
            if question:
                raise question
            if steps and not questions and not since:
                raise Ambiguous(_UNDER_WAY_ALREADY if started else _USE_RUN)
        return FollowUp(words, Steps(text, steps, app, started), last).read()

    # The model keeps no state. It finds its open question by reading again the messages that gave no plan.
    question: Question | None = None
    for text in dialogue.loose_turns:
        try:
            read(text, _tokens_of(text, app.now), question)
        except Question as raised:
            question = raised if dialogue.was_told is None or dialogue.was_told(str(raised)) else None
        except Unsure:
            continue
    return read(source, tokens, question)


def _earlier_plans(dialogue: Dialogue, app: App) -> Iterator[list[Document]]:
    """The steps of each plan in the history, the latest first."""
    for message in reversed(dialogue.history):
        with suppress(ValueError, TypeError, KeyError):  # An app may pass a history in its own words.
            steps = json.loads(message.content)["steps"] if message.role == "assistant" else []
            if steps := [step for step in steps if step["action"] in app.named]:
                yield steps


def _last_with_values(plans: Sequence[list[Document]], app: App) -> list[Step]:
    """The steps that "and bread" may continue, without their hidden values and questions."""
    steps = next((plan for plan in plans if any(step.get("args") for step in plan)), [])
    args = [{n: v for n, v in step.get("args", {}).items() if v != MASK and not form_of(v)} for step in steps]
    return [Step("", app.named[step["action"]], own) for step, own in zip(steps, args, strict=True)]


def _tokens_of(text: str, now: datetime) -> list[Token]:
    if len(text) > _MOST_CHARACTERS or len(tokens := tokenise(text, now.date())) > _MOST_TOKENS:
        raise Unsure(
            f"That is too long for me. Please keep to {_MOST_TOKENS} words and {_MOST_CHARACTERS:,} characters."
        )
    return tokens
