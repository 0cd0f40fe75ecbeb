"""`App`: an assistant without its model and its store, which is what the `argi` command runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from argi_actions.conversation._manager import ConversationManager
from argi_actions.execution import Executor, PlanExecutor
from argi_actions.planning import Persona, Planner
from argi_actions.planning._planner import Model
from argi_actions.plans import Limits
from argi_actions.storage import Store
from argi_actions.tools._context import Context
from argi_actions.tools._policy import Policy
from argi_actions.tools._registry import as_registry
from argi_actions.tools._scoping import Scope


@dataclass(frozen=True)
class App:
    """Actions, and the settings that belong with them whichever model plans and wherever runs are kept.

    Args:
        actions: Whatever `Planner` takes as its actions.
        name: What the commands and the studio call the app.
        model: The model to use where a command or a call names none.
        persona: Who the assistant is, for the planner's prompt.
        policy: Allows, denies or asks approval for each call, in planning and in execution.
        limits: Bounds on the size of requests, plans and results.
        context: Values for every call that a command makes.
        context_for: Builds an owner's context, for `--owner` and for a run that someone else approves.
        scope: Entered around each call of an action or its callbacks, in planning and in execution.
        working: The context keys, such as "query", whose values stay with a session from run to run.
        examples: Requests to suggest to the user.
        planner_options: More keywords for `Planner`.
        executor_options: More keywords for `PlanExecutor`.
    """

    actions: Any
    _: KW_ONLY
    name: str = "assistant"
    model: Model | None = None
    persona: Persona | str | None = None
    policy: Policy | None = None
    limits: Limits | None = None
    context: Context = None
    context_for: Callable[[str | None], object] | None = None
    scope: Scope | None = None
    working: Sequence[str] = ()
    examples: Sequence[str] = ()
    planner_options: Mapping[str, Any] = field(default_factory=dict)
    executor_options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, source: object) -> "App":
        """The app for an `App`, for actions, or for a `Planner`, whose model and settings it keeps."""
        if isinstance(source, App):
            return source
        if not isinstance(source, Planner):
            return cls(as_registry(source))
        options = dict(source._settings)
        own = {"model": options.pop("model"), "policy": options.pop("policy"), "scope": options.pop("scope")}
        return cls(
            source.registry, persona=source.persona, limits=source.limits, planner_options=options, **own
        )

    def planner(self, model: Model | None = None, **options: Any) -> Planner:
        """A planner with this app's model and settings. The arguments override them."""
        own = {"persona": self.persona, "policy": self.policy, "limits": self.limits, "scope": self.scope}
        chosen = self.model if model is None else model
        return Planner(chosen, self.actions, **{**own, **self.planner_options, **options})

    def executor(self, store: Store | None = None, **options: Any) -> PlanExecutor:
        """An executor with this app's settings, which keeps its runs in `store`. `options` override them."""
        return PlanExecutor(self.actions, store=store, **{**self._executor_settings(), **options})

    def _executor_settings(self, **defaults: object) -> dict[str, Any]:
        own = {
            "policy": self.policy,
            "limits": self.limits,
            "context_for": self.context_for,
            "scope": self.scope,
        }
        validators = self.planner_options.get("validators", ())
        return {**own, "validators": validators, **defaults, **self.executor_options}

    def manager(
        self,
        model: Model | None = None,
        store: Store | None = None,
        *,
        executor: Executor | None = None,
        **planner_options: Any,
    ) -> ConversationManager:
        """A manager with this app's planner and executor. Its calls still need `context=app.context`.

        `store` keeps the sessions, and the runs too unless you give another `executor`.
        """
        planner = self.planner(model, **planner_options)
        return ConversationManager(
            planner, store, executor=executor or self.executor(store), working=self.working
        )
