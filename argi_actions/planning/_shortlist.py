"""Which tools a prompt shows when there are too many to show all, and how a model finds the others."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence

from argi_actions._sync import call_app
from argi_actions.errors import UsageError
from argi_actions.planning._catalog import describe_tool
from argi_actions.planning._dialogue import Dialogue
from argi_actions.tools import KeywordSearch, Tool, ToolSearch
from argi_actions.tools._search_text import clauses

SHOW_ALL_UP_TO = 100
NARROW = 20
WIDE = 60
TOOL_SEARCH = "tool_search"

_MOST_PARTS = 24
_MOST_FOUND = 20
_MOST_ASKED = 20_000
_SHORT_QUERY = 500
_SEARCH_PARAMETERS = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "A few words for what the action does"},
        "limit": {"type": "integer", "minimum": 1, "default": 5},
    },
    "required": ["query"],
}


async def find_tools(search: ToolSearch, query: str, eligible: Mapping[str, Tool], limit: int) -> list[Tool]:
    """A strategy's results as today's eligible tools, each once. A tool of its own making is never used."""
    asked = limit
    # The hop to a thread would cost more than such a search.
    is_quick = type(search) is KeywordSearch and len(query) <= _SHORT_QUERY
    while True:
        given = search.search(query, asked) if is_quick else await call_app(search.search, query, asked)
        results = list(given or ())
        names = dict.fromkeys(str(getattr(result, "name", result)) for result in results)
        found = [eligible[name] for name in names if name in eligible]
        # Tools that this request may not use must not take the places of those that it may.
        if len(found) >= min(limit, len(eligible)) or len(results) != asked or asked >= _MOST_ASKED:
            return found[:limit]
        asked *= 4


def tool_search(search: ToolSearch, tools: Iterable[Tool], found: list[str] | None = None) -> Tool:
    """The read-only tool `tool_search(query, limit=5)`, which gives a model signatures from among `tools`.

    `found` is kept as the names of the last 20 tools that it gave, the newest last.
    """
    among = tuple(tools)

    async def run(query: str, limit: int | None = 5) -> dict[str, str]:
        eligible = {tool.name: tool for tool in among}
        results = await find_tools(search, query, eligible, min(limit or 5, _MOST_FOUND))
        signatures = {tool.name: describe_tool(tool) for tool in results}
        if found is not None:
            found[:] = [*(name for name in found if name not in signatures), *signatures][-_MOST_FOUND:]
        return signatures

    return _declared_search()._calling(run)


@functools.cache
def _declared_search() -> Tool:
    """Each request has a `tool_search` of its own, and all share this one reading of its schema."""
    description = "Find actions that are not listed. Finding one does not run it."
    return Tool.from_schema(
        TOOL_SEARCH, description, _SEARCH_PARAMETERS, lambda query, limit=5: {}, read_only=True
    )


class Shortlister:
    """Picks by search alone, with no model call."""

    def __init__(self, search: ToolSearch, tools: Iterable[Tool]) -> None:
        if isinstance(search, type) or not callable(getattr(search, "search", None)):
            raise UsageError(
                f"search= takes an object with search(query, limit), such as KeywordSearch(actions), not {search!r}."
            )
        self.search = search
        self._always = [tool.name for tool in tools if tool.always_visible]

    async def pick(
        self, request: str, eligible: Mapping[str, Tool], dialogue: Dialogue, limit: int, hint: str = ""
    ) -> list[Tool]:
        """What must stay in sight, then about `limit` more. `hint` is the request in other words."""
        parts = list(dict.fromkeys(clauses(request)))
        parts = parts[:_MOST_PARTS] if len(parts) > 1 else []
        # "And the same for Bob" needs the tools of the turn before.
        earlier = next((m.content for m in reversed(dialogue.history) if m.role == "user"), "")
        parts += filter(None, [hint, earlier])
        # One at a time, as a strategy may hold a connection.
        whole = await find_tools(self.search, request, eligible, limit)
        by_part = [await find_tools(self.search, part, eligible, limit // 4) for part in parts]
        kept = [
            *self._always,
            *(step.action for plan in dialogue.open_plans for step in plan.calls),
            *dialogue.found_tools[-_MOST_FOUND:],
        ]
        pinned = [eligible[name] for name in kept if name in eligible]
        return list(dict.fromkeys([*pinned, *_fair_share(whole, by_part, limit)]))


def _fair_share(whole: Sequence[Tool], by_part: Sequence[Sequence[Tool]], limit: int) -> list[Tool]:
    """Half of the places go to the whole request's best. The parts take turns, and each gets at least one."""
    in_turn = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*by_part)))
    ranked = dict.fromkeys([*whole[: limit // 2], *in_turn, *whole])
    return list(ranked)[: max(limit, limit // 2 + len(by_part))]
