"""The tools of one app, by name."""

import difflib
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from argi_actions.errors import UsageError
from argi_actions.tools._action import Declaration, declaration_of, declare
from argi_actions.tools._tool import Tool


class ToolRegistry:
    """The tools of one app, by name.

    Args:
        sources: Actions, plain callables, tools, other registries, or objects and modules that hold actions.
        namespace: A prefix: each tool is then named `namespace.name`.
    """

    def __init__(self, sources: Any = (), *, namespace: str | None = None) -> None:
        self._tools: dict[str, Tool] = {}
        # Providers forbid these signs in a name, so two names that differ only there would be confused.
        as_sent: dict[str, str] = {}
        for tool in _tools_in(sources):
            if namespace:
                tool = tool.renamed(f"{namespace}.{tool.name}")
            plain = tool.name.replace(".", "_").replace(":", "_").replace("/", "_")
            if plain in as_sent:
                clash = "" if as_sent[plain] == tool.name else f" and {as_sent[plain]!r}, alike to a provider"
                raise UsageError(
                    f"Duplicate action names: {tool.name!r}{clash}. Rename one with @action(name=...), or "
                    "keep them apart with ToolRegistry(sources, namespace='crm')."
                )
            as_sent[plain] = tool.name
            self._tools[tool.name] = tool
        self._has_sensitive = any(tool.sensitive for tool in self._tools.values())

    def __getitem__(self, name: str) -> Tool:
        if name not in self._tools:
            close = difflib.get_close_matches(str(name), self._tools, n=3)
            raise KeyError(
                f"No action is named {name!r}." + (f" Closest: {', '.join(close)}." if close else "")
            )
        return self._tools[name]

    def get(self, name: str) -> Tool | None:
        """The tool of that name, or None."""
        return self._tools.get(name)

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __repr__(self) -> str:
        names = list(self._tools)
        return f"ToolRegistry({', '.join(names[:10])}{', ...' if len(names) > 10 else ''})"


def as_registry(sources: Any) -> ToolRegistry:
    return sources if isinstance(sources, ToolRegistry) else ToolRegistry(sources)


def _tools_in(source: Any) -> Iterator[Tool]:
    if isinstance(source, Tool):
        yield source
    elif inspect.isroutine(source) or declaration_of(source):
        yield Tool.from_function(source)
    elif isinstance(source, list | tuple | ToolRegistry):
        for member in source:
            yield from _tools_in(member)
    elif members := list(_declared_members(source)):
        for member in members:
            yield from _tools_in(member)
    elif adapter := _adapter_for(source):
        raise UsageError(
            f"A {type(source).__name__} is another framework's tool. "
            f"Give argi_actions.adapters.{adapter}.import_tools([...]) of it."
        )
    elif callable(source) and not inspect.isclass(source):
        yield Tool.from_function(source)
    elif isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping):
        yield from _tools_in(list(source))
    elif isinstance(source, str):
        raise UsageError(
            "There are no actions in a string. Give the function itself, as in Planner(model, [add_item])."
        )
    elif hasattr(source, "as_tool"):
        raise UsageError("An agent is not a source of actions. Give its .as_tool().")
    elif isinstance(getattr(source, "registry", None), ToolRegistry):
        raise UsageError(f"A {type(source).__name__} is not a source of actions. Give its .registry.")
    elif hasattr(source, "executor_options"):
        raise UsageError("An App is not a source of actions. Call its .planner(model) or .executor(store).")
    else:
        label = getattr(source, "__name__", type(source).__name__)
        raise UsageError(f"There are no actions in {label!r}. Mark its functions with @action, or list them.")


def _adapter_for(source: Any) -> str | None:
    modules = " ".join(kind.__module__ for kind in type(source).__mro__)
    homes = {"langchain": "langchain_core.tools", "adk": "google.adk.tools", "agentscope": "agentscope.tool"}
    return next((adapter for adapter, home in homes.items() if home in modules), None)


def _declared_members(source: Any) -> Iterator[Any]:
    """The actions of an object or module, in the order written. No property is evaluated."""
    kind = source if inspect.isclass(source) else type(source)
    members: dict[str, Any] = {}
    declared: dict[str, Declaration] = {}
    for scope in (*reversed(kind.__mro__), source):
        own = dict(getattr(scope, "__dict__", {}))
        members |= own
        declared |= {name: found for name, member in own.items() if (found := declaration_of(member))}
    seen: set[int] = set()
    for name, member in members.items():
        if id(member) in seen:
            continue
        if isinstance(member, Tool) or declaration_of(member):
            seen.add(id(member))
            yield getattr(source, name)
        elif name in declared and inspect.isfunction(member):
            # An override is the same action, and keeps its options, such as approval.
            yield declare(getattr(source, name), declared[name])
