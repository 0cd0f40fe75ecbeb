"""An app's callback, which takes what it names: arguments, `self`, or injected context."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from argi_actions._sync import invoke
from argi_actions.errors import UsageError
from argi_actions.tools._annotations import (
    EMPTY,
    Injection,
    bind_call,
    injection_for,
    instance_of,
    open_parameters,
    resolve_annotation,
)
from argi_actions.tools._context import ActionContext, MissingContext
from argi_actions.tools._scoping import invoke_in_scope


class Callback:
    """Works out once where each of a callback's parameters comes from.

    `offered` names the values that each call will bring, and `injected` the action's own context
    parameters, which its callbacks may name without repeating their annotations.

    An action's callbacks always run in the context's scope. Any other, such as a validator, does so only if
    it may need the scope's values.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        label: str,
        *,
        offered: Collection[str] = (),
        injected: Mapping[str, Injection] | None = None,
        instance: Any = None,
    ) -> None:
        self.function = function.__func__ if isinstance(function, staticmethod) else function
        self._label = label
        self._of_tool = injected is not None
        self.injected: dict[str, Injection] = {}
        #: The offered values that it names, each with its own default.
        self.arguments: dict[str, Any] = {}
        self._fixed: dict[str, Any] = {}
        self._by_position: dict[str, Any] = {}
        self.takes_all = False
        try:
            parameters = open_parameters(self.function)[0]
        except ValueError:
            parameters = []
        for parameter in parameters:
            name = parameter.name
            if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                self.takes_all |= parameter.kind is parameter.VAR_KEYWORD
                continue
            if parameter.kind is parameter.POSITIONAL_ONLY:
                self._by_position[name] = parameter.default
            own = injection_for(parameter, *resolve_annotation(parameter.annotation, self.function))
            if name == "self" and instance is not None:
                self._fixed[name] = instance
            elif name in offered and (own is None or parameter.annotation is EMPTY):
                self.arguments[name] = parameter.default
            elif (
                injection := (own if parameter.annotation is not EMPTY else None)
                or (injected or {}).get(name)
                or own
            ):
                self.injected[name] = injection
            elif name == "context":
                self.injected[name] = Injection(None)
            elif parameter.default is EMPTY:
                known = [*offered, *(injected or ()), *(["self"] if instance is not None else []), "context"]
                raise UsageError(
                    f"{label} takes {name!r}, which nothing gives. It may name: {', '.join(known)}."
                )

    @property
    def identity(self) -> tuple[Any, ...]:
        """Equal for two callbacks that would make the same call from the same values."""
        sources = tuple((name, injection.key) for name, injection in self.injected.items())
        return (
            id(getattr(self.function, "__func__", self.function)),
            id(instance_of(self.function)),
            id(self._fixed.get("self")),
            sources,
        )

    def can_run(self, context: ActionContext) -> bool:
        """Whether the context has every key that the callback requires."""
        return all(
            i.key is None or i.default is not EMPTY or i.key in context for i in self.injected.values()
        )

    def may_run(self, context: ActionContext) -> bool:
        """As `can_run`, but a scope may yet give the keys. If it does not, a call raises `MissingContext`."""
        return context._scope is not None or self.can_run(context)

    def absent_keys(self, context: ActionContext) -> str:
        """The context keys that the callback names and the context lacks, as text for a message."""
        return ", ".join(repr(i.key) for i in self.injected.values() if i.key and i.key not in context)

    def prepare(self, values: Mapping[str, Any], context: ActionContext) -> "functools.partial[Any]":
        """The call, with what the callback names taken from `values` and `context`."""
        if not self.can_run(context):
            keys = self.absent_keys(context)
            raise MissingContext(f"{self._label} needs the context key {keys}. Pass it in context=.")
        given = dict(values) if self.takes_all else {}
        for name, default in self.arguments.items():
            given[name] = values.get(name, None if default is EMPTY else default)
        given |= self._fixed | {name: injection.take(context) for name, injection in self.injected.items()}
        return bind_call(self.function, self._by_position, given)

    async def __call__(self, values: Mapping[str, Any], context: ActionContext) -> Any:
        if context._scope and (self._of_tool or self._reads_beyond(context)):
            return await invoke_in_scope(self.function, functools.partial(self.prepare, values), context)
        return await invoke(self.prepare(values, context))

    def _reads_beyond(self, context: ActionContext) -> bool:
        return any(each.key is None or each.key not in context for each in self.injected.values())
