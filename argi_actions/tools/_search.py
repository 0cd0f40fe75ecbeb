"""Finding the few tools that a request needs among thousands."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

from argi_actions._options import require_count
from argi_actions.errors import UsageError
from argi_actions.tools._bm25 import Index, Scores, best
from argi_actions.tools._registry import as_registry
from argi_actions.tools._search_text import clauses, schema_text, terms
from argi_actions.tools._tool import Tool

_MAX_CLAUSES = 24
# A tool covers a clause if it scores this share of what the clause's best tool does.
_COVERS = 0.6


@runtime_checkable
class ToolSearch(Protocol):
    """A way to find tools. Finding one grants no permission to use it."""

    def search(self, query: str, limit: int = 5) -> Sequence[Tool]:
        """At most `limit` tools, best first."""


class ScoredSearch(ABC):
    """Ranks by score, and keeps a place for each part of a request."""

    #: A clause whose best score is under this share of the whole request's is a detail, and not a part.
    _PART_SHARE: float

    def __init__(self, registry: Any) -> None:
        self._tools = list(as_registry(registry))
        self._by_name = {tool.name: number for number, tool in enumerate(self._tools)}

    @abstractmethod
    def _scores(self, query: str, clauses: Sequence[str]) -> Iterator[Scores]:
        """Every tool's score for the query, and then for each clause."""

    def search(self, query: str, limit: int = 5) -> list[Tool]:
        """At most `limit` tools, best first."""
        if not isinstance(query, str):
            raise UsageError(f"A search takes text, not {type(query).__name__}.")
        require_count("limit", limit, least=0)
        if not (query := query.strip()) or not self._tools:
            return []
        pieces = clauses(query)[:_MAX_CLAUSES]
        whole, *parts = self._scores(query, pieces if len(pieces) > 1 else ())
        ranked = best(whole, limit)
        named = [self._by_name[query]] if query in self._by_name else []
        leaders = self._leaders(ranked, whole, parts) if ranked else []
        return [self._tools[number] for number in list(dict.fromkeys(named + leaders + ranked))[:limit]]

    def _leaders(self, ranked: list[int], whole: Scores, parts: Sequence[Scores]) -> list[int]:
        """One tool for each part, so that many near matches for one part cannot crowd out another."""
        leaders = ranked[:1]
        tops = [(scores[top], top, scores) for scores in parts for top in best(scores, 1)]
        for score, top, scores in sorted(tops, key=lambda entry: -entry[0]):
            if score > self._PART_SHARE * whole[ranked[0]]:
                leaders.append(next((n for n in leaders + ranked if scores[n] >= _COVERS * score), top))
        return leaders


class KeywordSearch(ScoredSearch):
    """BM25 over names, descriptions, examples and parameters. It gives only tools that share a word.

    It ignores case and accents, splits identifiers into words, and matches other forms of English words.
    Languages without spaces match by pairs of characters. A request with several parts gets a tool for each
    of its first 24 parts.

    Build a search once, and share it between threads. It does not see tools that you make later.
    """

    _PART_SHARE = 0.2

    def __init__(self, registry: Any) -> None:
        super().__init__(registry)
        self._index = keyword_index(self._tools)

    def _scores(self, query: str, clauses: Sequence[str]) -> Iterator[Scores]:
        return (self._index.scores(terms(text)) for text in (query, *clauses))


def keyword_index(tools: Sequence[Tool]) -> Index:
    documents = [[terms(text) for text in tool_texts(tool)] for tool in tools]
    return Index(documents, weights=(2, 1, 1, 0.5))


def tool_texts(tool: Tool) -> tuple[str, str, str, str]:
    """What is searched: the name, the description, the examples and tags, and the parameters."""
    examples = " ".join([*tool.examples, *tool.tags])
    return tool.name, tool.description, examples, " ".join(schema_text(tool.parameters))
