"""`LocalModel`: the `Drafter` behind the model string "local"."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from argi_actions.language._digits import digit_readings
from argi_actions.local._clauses import spelled, trim
from argi_actions.local._encoder import Encoder
from argi_actions.local._followups import FollowUp, as_steps
from argi_actions.local._lexicon import Meanings, lemmas, split_name
from argi_actions.local._profiles import App, Profile
from argi_actions.local._request import Unsure, read_request
from argi_actions.local._tokens import tokenise
from argi_actions.planning._drafter import Draft, DraftRequest
from argi_actions.tools import Tool

_MOST_CHARACTERS = 1000
_MOST_TOKENS = 100
_MOST_NAMED = 15
_ASKS_FOR_HELP = re.compile(
    r"(?:help|what (?:else )?(?:can|do) (?:you|i) (?:do|say|ask)|who are you|how does this work) "
)


class LocalModel:
    """An English command matcher for small apps. It answers when sure, and otherwise abstains.

    `folder` holds the encoder's files; by default they are downloaded once. `base_url` and `api_key`
    are what every model string is given, and are ignored.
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
        except Unsure as unsure:
            # While a question is open, the list of actions would only bury it.
            hint = "" if request.open_plans else f" {_abilities(request.tools)}"
            return Draft(abstained=f"{unsure}{hint}")

    def _document(self, request: DraftRequest) -> dict[str, Any]:
        now, text = request.now.replace(tzinfo=None), request.text
        if len(text) > _MOST_CHARACTERS or len(tokens := tokenise(text, now.date())) > _MOST_TOKENS:
            raise Unsure(
                f"That is too long for me. Please keep to {_MOST_TOKENS} words and {_MOST_CHARACTERS:,} characters."
            )
        for token in tokens:
            is_digits = token.kind == "number" and re.fullmatch(r"[\d.,]+", token.text)
            if is_digits and Fraction(token.value) not in digit_readings(token.text, request.locale):
                raise Unsure(f"I read numbers the English way, so I am not sure what {token.text} means.")
        if _ASKS_FOR_HELP.fullmatch(spelled(trim(tokens))):
            raise Unsure("I match plain English commands to this app's actions.")
        app = App(
            [Profile(tool, _choices_of(tool, request), now) for tool in request.tools], self._meanings, now
        )
        if request.open_plans and tokens:
            return FollowUp(text, request.open_plans[0], app).read(tokens)
        return {"revises": False, "steps": as_steps(read_request(text, tokens, app))}


def _choices_of(tool: Tool, request: DraftRequest) -> dict[str, Sequence[Any]]:
    return {name: values for (owner, name), values in request.choices.items() if owner == tool.name}


def _abilities(tools: Sequence[Tool]) -> str:
    names = [" ".join(split_name(tool.name)) for tool in tools[:_MOST_NAMED]]
    return f"I know: {', '.join(names) or 'nothing'}{', and more' * (len(tools) > _MOST_NAMED)}."
