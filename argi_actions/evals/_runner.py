"""Plans every case with every model. Nothing is executed."""

import asyncio
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from argi_actions._options import as_list, require_count
from argi_actions._sync import call_app, run_sync
from argi_actions.chat import ChatClient, Price, Usage, open_model
from argi_actions.conversation import App, ConversationManager
from argi_actions.errors import UsageError
from argi_actions.evals import _baseline as plain
from argi_actions.evals._cases import Case, located
from argi_actions.evals._report import Report
from argi_actions.evals._scores import Score, Trial, Verdict
from argi_actions.evals._tiers import THEN
from argi_actions.planning import Planner, Tier
from argi_actions.planning._planner import Model
from argi_actions.plans import Attempt, AttemptOutcome, Plan, PlanStatus
from argi_actions.testing._expectations import refuse_unknown
from argi_actions.tools import ActionContext
from argi_actions.tools._context import as_context
from argi_actions.tools._registry import as_registry

Tiers = Model | Sequence[Model]
Models = Model | Sequence[Tiers] | Mapping[str, Tiers] | None
OnTrial = Callable[[str, Trial], object]


async def aevaluate(
    app: Any,
    cases: Iterable[Case],
    models: Models = None,
    *,
    repeats: int = 1,
    concurrency: int = 4,
    prices: Mapping[str, Price] | None = None,
    baseline: bool = False,
    on_trial: OnTrial | None = None,
) -> Report:
    """Score `models` on the cases of `app`, which is an `App`, a `Planner` or actions.

    Each model is measured alone, and a list among them is measured as tiers. A mapping names them. With
    no models, the app's own is measured, with its fallbacks. `prices` go by those names.

    Each case is tried `repeats` times, and `concurrency` cases are planned at once. With `baseline`, each
    chat model is also scored with plain tool calling. `on_trial` is told the model's name and each trial.
    """
    require_count("repeats", repeats)
    require_count("concurrency", concurrency)
    app = App.of(app)
    listed = _checked(app, cases)
    entrants, prices = _entrants(app, models), prices or {}
    known = [name for label, tiers in entrants.items() for name in (label, *(name for name, _ in tiers))]
    for name, price in prices.items():
        refuse_unknown(name, dict.fromkeys(known), "a model of this run, so it can have no price")
        if not isinstance(price, Price):
            raise UsageError(f"The price of {name} is a Price(input, output), not {type(price).__name__}.")
    runs = [_Run(app, label, tiers, prices) for label, tiers in entrants.items()]
    if baseline:
        runs += _plain_runs(app, entrants, prices)
    # One model at a time, so that none adds to another's latency.
    scores = [await run.score(listed, repeats, concurrency, on_trial) for run in runs]
    return Report((listed[0].app or app).name, scores, [plain.NOTE] if baseline else [])


def evaluate(
    app: Any,
    cases: Iterable[Case],
    models: Models = None,
    *,
    repeats: int = 1,
    concurrency: int = 4,
    prices: Mapping[str, Price] | None = None,
    baseline: bool = False,
    on_trial: OnTrial | None = None,
) -> Report:
    """The sync form of `aevaluate`, with the same `models`, `repeats`, `concurrency`, `prices`, `baseline`
    and `on_trial`."""
    return run_sync(
        aevaluate(
            app,
            cases,
            models,
            repeats=repeats,
            concurrency=concurrency,
            prices=prices,
            baseline=baseline,
            on_trial=on_trial,
        )
    )


def _checked(app: App, cases: Iterable[Case]) -> list[Case]:
    """A case that names no real action would fail on every model, so it is found before any is paid."""
    listed = list(cases) if isinstance(cases, Iterable) else []
    if not listed or not all(isinstance(case, Case) for case in listed):
        raise UsageError("Give a list of one Case or more, such as read_cases('cases.yaml').")
    tools = {tool.name: tool for tool in as_registry(app.actions)}
    for case in listed:
        if case.app is None:
            with _about(case):
                case._expectation.check_against(tools)
    return listed


def _about(case: Case) -> AbstractContextManager[None]:
    return located(case.where or f"The case {case.id!r}")


def _entrants(app: App, models: Any) -> dict[str, list[tuple[str, Model]]]:
    """By label, each entrant's tiers with their names."""
    if models is None:
        models = [own_tiers(app)]
    given = models.items() if isinstance(models, Mapping) else [(None, model) for model in as_list(models)]
    entrants = {}
    for label, entrant in given:
        tiers = as_list(entrant)
        if not tiers:
            raise UsageError("A list of tiers needs one model or more.")
        names = (
            label.split(THEN) if label and label.count(THEN) == len(tiers) - 1 else list(map(name_of, tiers))
        )
        label = label or THEN.join(names)
        if label in entrants:
            raise UsageError(
                f"Two models are called {label!r}. Name them, as in {{'a': first, 'b': second}}."
            )
        entrants[label] = [(name, _opened(tier)) for name, tier in zip(names, tiers, strict=True)]
    if not entrants:
        raise UsageError("Give one model or more, or None for the app's own.")
    return entrants


def own_tiers(app: App) -> list[Model]:
    return [app.model or "local", *as_list(app.planner_options.get("fallbacks"))]


def name_of(model: Model) -> str:
    inner = model.model if isinstance(model, Tier) else model
    return inner if isinstance(inner, str) else getattr(inner, "name", None) or type(inner).__name__


def _opened(model: Model) -> Model:
    """Once for the run, though each case may have a planner of its own."""
    if isinstance(model, Tier) and isinstance(model.model, str):
        return dataclasses.replace(model, model=open_model(model.model))
    opened: Model = open_model(model) if isinstance(model, str) else model
    return opened


class _Run:
    def __init__(
        self, app: App, label: str, tiers: Sequence[tuple[str, Model]], prices: Mapping[str, Price]
    ) -> None:
        self._app = app
        self._label = label
        self._models = [model for _, model in tiers]
        self._prices = [prices.get(name, prices.get(label)) for name, _ in tiers]
        self._planner = self._planner_for(app)

    def _planner_for(self, app: App) -> Planner:
        first, *rest = self._models
        own_attempts = isinstance(first, Tier) and first.max_attempts != 1
        return app.planner(first, fallbacks=rest, **({"max_attempts": 1} if own_attempts else {}))

    async def score(
        self, cases: Sequence[Case], repeats: int, concurrency: int, on_trial: OnTrial | None
    ) -> Score:
        waiting = enumerate(itertools.product(cases, range(1, repeats + 1)))
        done: dict[int, Trial] = {}

        async def work() -> None:
            for at, (case, repeat) in waiting:
                with _about(case):
                    done[at] = await self._trial(case, repeat)
                if on_trial:
                    on_trial(self._label, done[at])

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(concurrency, len(cases) * repeats)):
                    group.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from failures.exceptions[0].__cause__
        return Score(self._label, [done[at] for at in sorted(done)], isinstance(self, _PlainRun))

    async def _trial(self, case: Case, repeat: int) -> Trial:
        app = case.app or self._app
        planner = self._planner_for(app) if case.app else self._planner
        plans = await self._plans(planner, app, case)
        attempts = [attempt for plan in plans for attempt in plan.metrics.attempts]
        endings = [plan.metrics.attempts[-1] for plan in plans if plan.metrics.attempts]
        diff = self._diff(case, plans[-1], planner)
        verdict = _verdict(case, plans[-1]) if diff else Verdict.EXACT
        # An outage proves nothing, even where the case expects no plan, or a later turn makes one.
        if outage := next((a for a in endings if a.outcome is AttemptOutcome.MODEL_FAILED), None):
            verdict, diff = Verdict.MODEL_FAILED, [f"+ {outage.error}"]
        return Trial(
            case,
            repeat,
            plans[-1],
            verdict,
            diff,
            handed_on=any(ending.outcome is not AttemptOutcome.SUCCESS for ending in endings),
            attempts=len(attempts),
            usage=sum((attempt.usage for attempt in attempts), Usage()),
            cost=self._cost(attempts),
            seconds=sum(attempt.duration for attempt in attempts),
        )

    async def _plans(self, planner: Planner, app: App, case: Case) -> list[Plan]:
        manager, context = ConversationManager(planner, working=app.working), await _context(app, case)
        return [(await manager.aconverse(text, "case", context=context)).plan for text in case.turns]

    def _diff(self, case: Case, plan: Plan, planner: Planner) -> list[str]:
        return case._expectation.diff(plan, {tool.name: tool for tool in planner.registry})

    def _cost(self, attempts: Sequence[Attempt]) -> float | None:
        total = 0.0
        for attempt in attempts:
            if price := self._prices[attempt.tier]:
                total += price.of(attempt.usage)
            elif attempt.usage.total_tokens or _is_chat(self._models[attempt.tier]):
                return None
        return total


class _PlainRun(_Run):
    """The same cases through the model's own tool calling."""

    async def _plans(self, planner: Planner, app: App, case: Case) -> list[Plan]:
        (model,) = self._models
        tier = dataclasses.replace(model, max_attempts=1) if isinstance(model, Tier) else Tier(model)
        return await plain.plain_plans(tier, app, case.turns, await _context(app, case))

    def _diff(self, case: Case, plan: Plan, planner: Planner) -> list[str]:
        # Plain tool calling can ask only in prose.
        asked = plan.no_action and case._expectation.status == PlanStatus.PENDING
        return [] if asked else super()._diff(case, plan, planner)


def _plain_runs(
    app: App, entrants: Mapping[str, Sequence[tuple[str, Model]]], prices: Mapping[str, Price]
) -> list[_Run]:
    models = {name: model for tiers in entrants.values() for name, model in tiers if _is_chat(model)}
    if not models:
        raise UsageError(
            "A baseline needs a chat model with tool calling, such as openai:gpt-5 or ollama:qwen3."
        )
    return [
        _PlainRun(app, plain.LABEL.format(name), [(name, model)], prices) for name, model in models.items()
    ]


def _is_chat(model: Model) -> bool:
    """A chat server that reports no tokens is not free for that."""
    return isinstance(model.model if isinstance(model, Tier) else model, ChatClient)


async def _context(app: App, case: Case) -> ActionContext:
    own = as_context(app.context)
    values = await call_app(app.context_for, case.owner) if case.owner and app.context_for else own
    return ActionContext({**as_context(values), **case.context}, owner=case.owner or own.owner)


def _verdict(case: Case, plan: Plan) -> Verdict:
    if plan.status is PlanStatus.READY:
        return Verdict.WRONG_READY
    if plan.status is PlanStatus.PENDING:
        return (
            Verdict.NEEDLESS_QUESTION if case._expectation.needless_questions(plan) else Verdict.WRONG_PENDING
        )
    return Verdict.DECLINED if plan.no_action else Verdict.INVALID
