"""A planner's tiers: each attempt at a plan, its record, and the correction that follows a bad one."""

import dataclasses
import functools
import json
import string
import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, get_args

from argi_actions._json import to_data
from argi_actions._options import Duration, require_count
from argi_actions._options import seconds as as_seconds
from argi_actions._sync import invoke
from argi_actions.chat import Capabilities, ChatClient, File, Message, ModelError, open_model
from argi_actions.chat._client import lacking_for
from argi_actions.errors import UsageError
from argi_actions.planning._budgets import OverBudget
from argi_actions.planning._chat_drafter import ChatDrafter, FilesRefused, Transcript
from argi_actions.planning._checker import Checker
from argi_actions.planning._drafter import Draft, Drafter, DraftRequest
from argi_actions.planning._metering import metered
from argi_actions.planning._model_calls import Next, try_tiers, within
from argi_actions.planning._prompt import Briefing, Style
from argi_actions.planning._reading import read_reply
from argi_actions.planning._redaction import Redact, redacting
from argi_actions.planning._templates import template
from argi_actions.plans import Attempt, AttemptOutcome, Limits, Plan
from argi_actions.plans._binding import BadDocument
from argi_actions.plans._validators import messages_from
from argi_actions.tools._callback import Callback
from argi_actions.tools._events import emit

#: Makes one attempt's request, from the feedback on the tier's earlier attempts.
MakeRequest = Callable[[Sequence[Message]], DraftRequest]


@dataclass(frozen=True)
class Tier:
    """A model, with the limits on asking it.

    - `max_attempts`: how often the model is asked before the next tier is.
    - `max_retries`: how often in a row a temporary failure, such as a 429, is retried without using up an
      attempt. The default is 2 on the last tier, and 0 on a tier that has a fallback.
    - `style`: how a chat model writes its plan. "calls" is its provider's own tool calling, "program" is a
      few lines of Python, and "document" is JSON. The default is "program" for a planner with `lookups=True`,
      and otherwise "calls" where the client has tools.
    - `timeout`: how long each attempt may take, in seconds or as a timedelta.
    - `max_tokens`: the longest reply.

    An unreadable or invalid reply is corrected on the same tier. A timeout, 429, 5xx or empty reply is
    retried after its `Retry-After`, or after a wait that doubles from 0.25 seconds. A `Retry-After` of over a
    second goes straight to the next tier, if there is one. So do a bad key, a refusal and an abstention. A
    tier with another after it gets 60% of the time that is left of the planner's `deadline`.

    A reply in any style is read, whichever was asked for. Cut-off JSON is never repaired. In the "calls"
    style, one more tool lets the model write steps that depend on each other, or a program.

    In a follow-up in that style, a call that repeats an open step's action and first argument corrects that
    step. So "5 pears" corrects "3 pears", but "5 limes" starts a new plan. A model that asks for a value in
    prose is told once to make the call anyway, which costs a second model call.

    If a server refuses the request's form, the planner steps down within the attempt: from tool calls to a
    JSON schema, then to JSON mode, and then to plain text. After two such refusals in a row, the tier
    remembers that for ten minutes.
    """

    model: "str | ChatClient | Drafter"
    max_attempts: int = 1
    _: KW_ONLY
    style: Style | None = None
    timeout: Duration | None = None
    max_tokens: int | None = None
    max_retries: int | None = None

    def __post_init__(self) -> None:
        require_count("max_attempts", self.max_attempts)
        if self.timeout is not None:
            object.__setattr__(
                self, "timeout", as_seconds("A tier's timeout", self.timeout, allow_infinite=True)
            )
        if self.style not in (None, *get_args(Style)):
            raise UsageError(
                f"A tier's style is {' or '.join(map(repr, get_args(Style)))}, not {self.style!r}."
            )
        if self.max_tokens is not None:
            require_count("max_tokens", self.max_tokens)
        if self.max_retries is not None:
            require_count("max_retries", self.max_retries, least=0)


def redacted(tier: Tier, redact: Redact) -> Tier:
    model = open_model(tier.model) if isinstance(tier.model, str) else tier.model
    return dataclasses.replace(tier, model=redacting(model, redact))


class OpenTier:
    """A tier whose model string has been looked up."""

    def __init__(self, tier: Tier, limits: Limits, *, tools_vary: bool, default_style: Style) -> None:
        model: Any = open_model(tier.model) if isinstance(tier.model, str) else tier.model
        if isinstance(model, type):
            raise UsageError(f"A model is an instance, and not a class. Pass {model.__name__}(...).")
        if not isinstance(model, ChatClient) and not callable(getattr(model, "draft", None)):
            raise UsageError(
                "A model is a string such as 'openai:gpt-5', a ChatClient, a Drafter or a Tier, and not "
                f"{type(model).__name__}. Wrap an SDK's own client in its adapter, from argi_actions.adapters."
            )
        if tier.style == "calls" and isinstance(model, ChatClient) and not model.capabilities.tools:
            raise UsageError(
                f"{model.name} has no tool calling, so it cannot use style='calls'. Leave style out."
            )
        self.settings = tier
        self.model = model
        self.name: str = getattr(model, "name", None) or type(model).__name__
        self._limits = limits
        self._chat = (
            ChatDrafter(
                model, limits, tier.style, tier.max_tokens, tools_vary=tools_vary, default_style=default_style
            )
            if isinstance(model, ChatClient)
            else None
        )

    @property
    def style(self) -> Style:
        return (
            self._chat.style if self._chat else "program" if self.settings.style == "program" else "document"
        )

    def lacks(self, files: Sequence[File]) -> str | None:
        """The capability that the model would need for these files, if it does not have it."""
        declared = getattr(self.model, "capabilities", None)
        return lacking_for(files, declared if isinstance(declared, Capabilities) else Capabilities())

    async def draft(self, request: DraftRequest, briefing: Briefing, transcript: Transcript) -> Draft:
        if self._chat:
            return Draft(await self._chat.document_for(request, briefing, transcript))
        request = dataclasses.replace(request, prompt=briefing.prompt(self.style))
        async with metered(self.name) as tally:
            given = await invoke(functools.partial(self.model.draft, request), abandonable=True)
            draft = Draft(reply=given) if isinstance(given, str) else given
            draft = draft if isinstance(draft, Draft) else Draft(draft)
            tally.usage = draft.usage
        transcript.usage += draft.usage
        if draft.reply is None:
            return draft
        transcript.reply = Message("assistant", draft.reply)
        names = [tool.name for tool in (*briefing.tools, *briefing.lookups)]
        return Draft(read_reply(draft.reply, self._limits, names, expects_program=self.style == "program"))


@dataclass
class _Try:
    plan: Plan
    outcome: AttemptOutcome
    transcript: Transcript
    error: ModelError | None = None

    @property
    def is_final(self) -> bool:
        """No model can mend it if the app's own choices could not be read."""
        app_failed = any(step.code == "choices_failed" for step in self.plan.errors)
        return self.outcome is AttemptOutcome.SUCCESS or app_failed

    @property
    def problems(self) -> list[str]:
        return [
            f"{step.id}{f' ({step.action})' if step.action else ''}: {step.message}"
            if step.id
            else step.message
            for step in self.plan.errors
        ]


class Escalation:
    """Takes one request up through the tiers, within one deadline."""

    def __init__(
        self, tiers: Sequence[OpenTier], checker: Checker, corrections: Sequence[Callback], deadline: float
    ) -> None:
        self.attempts: list[Attempt] = []
        self._tiers = tiers
        if files := (*checker.dialogue.files, *checker.files):
            # The last tier gets the retries and the time that is left, so it must be one that can be asked.
            able = [number for number, tier in enumerate(tiers) if not tier.lacks(files)]
            self._tiers = tiers[: able[-1] + 1] if able else tiers
        self._checker = checker
        self._corrections = corrections
        self._first_tier = 0
        self._ends = time.monotonic() + deadline

    async def run(self, briefing: Briefing, make_request: MakeRequest) -> Plan:
        """The first plan that needs no other attempt, or else the last failure."""
        plan: Plan | None = None
        # A tier is shown its own mistakes, and no other tier's.
        feedback: list[list[Message]] = [[] for _ in self._tiers]
        to_correct: dict[int, _Try] = {}

        async def ask(number: int, seconds: float) -> Next | ModelError:
            nonlocal plan
            if mistake := to_correct.pop(number, None):
                feedback[number] += await self._correction(mistake)
            request = make_request(tuple(feedback[number]))
            tried = await self._recorded(
                number, request, briefing, min(seconds, self._ends - time.monotonic())
            )
            plan = tried.plan
            if tried.is_final:
                return Next.STOP
            if tried.outcome is AttemptOutcome.ABSTAINED:
                return Next.FALL_BACK
            if tried.error is not None:
                return tried.error
            to_correct[number] = tried
            return Next.ASK_AGAIN

        await try_tiers([tier.settings for tier in self._tiers], ask, first=self._first_tier, ends=self._ends)
        return plan or Plan.failed("model_failed", "Planning ran out of time.")

    def reopen(self) -> None:
        """Count "nothing fits" as an abstention, so that the tier that said it can be asked again."""
        last = self.attempts[-1]
        if last.outcome is AttemptOutcome.SUCCESS:
            self.attempts[-1] = dataclasses.replace(
                last, outcome=AttemptOutcome.ABSTAINED, error="Nothing in the shortlist fits."
            )
        self._first_tier = last.tier

    async def _recorded(self, number: int, request: DraftRequest, briefing: Briefing, seconds: float) -> _Try:
        tier = self._tiers[number]
        attempt = 1 + sum(earlier.tier == number for earlier in self.attempts)
        emit("attempt_started", model=tier.name, tier=number, attempt=attempt)
        started = time.perf_counter()
        tried = await self._attempt(tier, request, briefing, seconds)
        error = None if tried.outcome is AttemptOutcome.SUCCESS else "\n".join(tried.problems)
        duration = time.perf_counter() - started
        self.attempts.append(
            Attempt(tier.name, number, attempt, tried.outcome, error, duration, tried.transcript.usage)
        )
        emit("attempt_finished", model=tier.name, tier=number, attempt=attempt, outcome=tried.outcome.value)
        return tried

    async def _attempt(
        self, tier: OpenTier, request: DraftRequest, briefing: Briefing, seconds: float
    ) -> _Try:
        transcript = Transcript()
        if request.files and (lacking := tier.lacks(request.files)):
            problem = (
                f"{tier.name} cannot read the attached files, as its capability {lacking!r} is off. "
                "Add a model that can, such as in fallbacks=."
            )
            return _Try(Plan.failed("file_unread", problem), AttemptOutcome.ABSTAINED, transcript)
        try:
            draft = await within(seconds, self._draft(tier, request, briefing, transcript))
            if draft.document is None:
                reason = draft.abstained or "I could not work out what to do."
                return _Try(Plan.failed("no_action", reason, reason), AttemptOutcome.ABSTAINED, transcript)
            # "Done!" with no call must not end the matter while another attempt is allowed.
            if transcript.should_have_called and self._has_another_attempt(tier):
                raise BadDocument("unreadable", "The reply calls no tool. If none fits, say so again.")
            plan = await self._check(draft.document, tier, transcript)
        except BadDocument as fault:
            return _Try(Plan.failed(fault.code, str(fault)), AttemptOutcome.PARSE_FAILED, transcript)
        except OverBudget as error:
            refused = Plan.failed("over_budget", error.reply, error.reply)
            return _Try(refused, AttemptOutcome.MODEL_FAILED, transcript, error)
        except FilesRefused as error:
            problem = f"{tier.name} refused the request with the attached files: {str(error)[:500]}"
            return _Try(Plan.failed("file_unread", problem), AttemptOutcome.MODEL_FAILED, transcript, error)
        except ModelError as error:
            problem = f"{tier.name} failed ({type(error).__name__}): {str(error)[:500]}"
            return _Try(Plan.failed("model_failed", problem), AttemptOutcome.MODEL_FAILED, transcript, error)
        if not plan.errors or plan.no_action:
            return _Try(plan, AttemptOutcome.SUCCESS, transcript)
        transcript.reply = transcript.reply or Message(
            "assistant", json.dumps(draft.document, default=to_data)
        )
        return _Try(plan, AttemptOutcome.VALIDATION_FAILED, transcript)

    def _has_another_attempt(self, tier: OpenTier) -> bool:
        number = self._tiers.index(tier)
        used = sum(a.tier == number and a.outcome is not AttemptOutcome.MODEL_FAILED for a in self.attempts)
        return used + 1 < tier.settings.max_attempts or tier is not self._tiers[-1]

    async def _check(self, document: object, tier: OpenTier, transcript: Transcript) -> Plan:
        """The plan for a tier's document. The tokens of a program's picks count for this attempt."""
        aids = self._checker.programs
        aids.ends, aids.model = self._ends, tier.model if isinstance(tier.model, ChatClient) else aids.model
        try:
            return await self._checker.check(document)
        finally:
            transcript.usage = sum(aids.spent, transcript.usage)
            aids.spent.clear()

    async def _draft(
        self, tier: OpenTier, request: DraftRequest, briefing: Briefing, transcript: Transcript
    ) -> Draft:
        """The tier's draft. A model that was pressed to call, after it asked for values, is held to its question."""
        try:
            draft = await tier.draft(request, briefing, transcript)
            if not transcript.question:
                return draft
            if waiting := await self._checker.without_guesses(draft.document):
                return Draft(waiting)
        except (BadDocument, ModelError):
            if not transcript.question:
                raise
        return Draft({"message": transcript.question})

    async def _correction(self, tried: _Try) -> list[Message]:
        hints = await messages_from(
            self._corrections, tried.plan, self._checker.request, self._checker.context
        )
        problems = "\n".join(f"- {line}" for line in (*tried.problems, *hints))
        return [
            *tried.transcript.messages(),
            Message("user", string.Template(template("correction")).substitute(problems=problems)),
        ]
