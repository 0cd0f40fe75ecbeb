"""How the schema reaches the model: in the prompt, through look-ups, and in corrections."""

import functools
import re
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field as Limit

from argi_actions.planning import PlanningAids
from argi_actions.planning._prompt import estimate_tokens
from argi_actions.plans import Plan
from argi_actions.sql._schema import Entry, Field, Index
from argi_actions.sql._scopes import suggestion
from argi_actions.tools import Tool, action

_PAGE = 100
_UNKNOWN_TABLE = re.compile(r"Unknown table (?!or alias )(.+?)\.(?= |;|$)")


class SchemaPrompt:
    """One catalog's part in planning. It says only what `index` shows, which may be stand-ins."""

    def __init__(self, index: Index, mode: str, budget: int, name: str, functions: Sequence[str]) -> None:
        self._index = index
        self._mode = mode
        self._budget = budget
        self._name = name
        self._functions = functions
        self._uses: Counter[str] = Counter()
        self._lock = threading.Lock()

    @functools.cached_property
    def _definitions(self) -> dict[str, str]:
        return {name: self._table(entry) for name, entry in self._index.entries.items()}

    @functools.cached_property
    def _by_shown_name(self) -> dict[str, str]:
        return {entry.shown: name for name, entry in self._index.entries.items()}

    @functools.cached_property
    def _shows_all(self) -> bool:
        fits = estimate_tokens(self.whole()) <= self._budget
        return self._mode == "whole" or (self._mode == "adaptive" and fits)

    @functools.cached_property
    def aids(self) -> PlanningAids:
        if self._shows_all:
            return PlanningAids([self.sql_schema])
        return PlanningAids([self.sql_schema], self._lookups(), [self._correct])

    def count_use(self, tables: Iterable[str]) -> None:
        with self._lock:
            self._uses.update(tables)

    def whole(self) -> str:
        return "\n".join(self._definitions.values())

    def sql_schema(self, tools: Sequence[Tool]) -> str | None:
        """The prompt's section. A request that is offered no action of this catalog gets none."""
        users = [tool.name for tool in tools if self._serves(tool)]
        if not users:
            return None
        lines = [f"The {self._index.rules.name} SQL of {', '.join(users)} reads these tables, and no others."]
        if self._functions:
            lines.append(f"It may also call: {', '.join(self._functions)}.")
        if self._shows_all:
            return "\n".join([*lines, self.whole()])
        lines.append(
            f"There are {len(self._definitions):,} tables. Find them with {self._name}_list_tables, and call "
            f"{self._name}_describe_tables before you use one whose columns you have not seen."
        )
        if self._mode == "adaptive":
            lines += self._most_used(self._budget - estimate_tokens("\n".join(lines)))
        return "\n".join(lines)

    def _serves(self, tool: Tool) -> bool:
        return any(
            hasattr(item, "planning_aids") and item.planning_aids() is self.aids
            for parameter in tool.params.values()
            for item in parameter.metadata
        )

    def _most_used(self, budget: int) -> list[str]:
        with self._lock:
            ranked = self._uses.most_common()
        chosen = set()
        for name, _ in ranked:
            if (cost := estimate_tokens(self._definitions[name] + "\n")) <= budget:
                chosen.add(name)
                budget -= cost
        # In a fixed order, so that the text changes, and a provider's cache misses, only when the set does.
        lines = [self._definitions[name] for name in sorted(chosen)]
        others = [shown for shown, name in self._by_shown_name.items() if name not in chosen]
        names = f"Not described here: {', '.join(others)}"
        return [*lines, names] if others and estimate_tokens(names + "\n") <= budget else lines

    def _lookups(self) -> list[object]:
        @action(name=f"{self._name}_list_tables", read_only=True)
        def list_tables(words: str = "", page: Annotated[int, Limit(ge=1)] = 1) -> list[str]:
            """List the tables. With words, only those whose names, columns or descriptions hold one."""
            found = self._matching(words)
            start = (page - 1) * _PAGE
            lines = [self._heading(self._index.entries[name])[:160] for name in found[start : start + _PAGE]]
            if (left := len(found) - start - _PAGE) > 0:
                lines.append(f"({left:,} more: give words, or page {page + 1})")
            return lines

        @action(name=f"{self._name}_describe_tables", read_only=True)
        def describe_tables(tables: Annotated[list[str], Limit(max_length=20)]) -> list[str]:
            """Give the columns, types and keys of some tables."""
            return [self._describe(table) for table in tables]

        return [list_tables, describe_tables]

    def _matching(self, words: str) -> list[str]:
        """Tables by how many of the words they hold, where a word in the heading counts double."""
        wanted = {word.removesuffix("s") or word for word in re.findall(r"\w+", words.casefold())[:20]}
        scores = {}
        for name, definition in self._definitions.items():
            heading, whole = definition.partition("\n")[0].casefold(), definition.casefold()
            scores[name] = sum((word in heading) + (word in whole) for word in wanted)
        return sorted((name for name in scores if scores[name] or not wanted), key=lambda name: -scores[name])

    def _describe(self, table: str) -> str:
        index = self._index
        if table in self._by_shown_name:
            return self._definitions[self._by_shown_name[table]]
        if found := index.find([index.rules.stored(part) for part in table.split(".")]):
            return self._definitions[found[0].name]
        return f"Unknown table {table[:130]}.{suggestion(index.closest_tables(table))}"

    def _correct(self, plan: Plan) -> list[str]:
        """A refusal names the closest tables. With their columns too, the next attempt needs no look-up."""
        unknown = [name for step in plan.errors for name in _UNKNOWN_TABLE.findall(step.message)]
        near = [shown for name in unknown[:3] for shown in self._index.closest_tables(name.split(".")[-1])]
        return [self._describe(shown) for shown in dict.fromkeys(near)]

    def _heading(self, entry: Entry) -> str:
        return entry.shown + self._note(entry.spec.description, entry.spec.synonyms)

    def _table(self, entry: Entry) -> str:
        return "\n  ".join([self._heading(entry), *map(self._column, entry.fields.values())])

    def _column(self, column: Field) -> str:
        assert column.spec
        words = [column.shown, *column.spec.type.split()]
        if column.spec.primary_key:
            words.append("primary key")
        if target := self._index.target(column):
            words.append(f"references {target[0].shown}.{target[1].shown}")
        return " ".join(words) + self._note(column.spec.description, column.spec.synonyms)

    def _note(self, description: str, synonyms: Sequence[str]) -> str:
        # Among stand-ins, the first synonym is the name itself.
        others = synonyms[1:] if self._index.stand_ins else synonyms
        words = [*description.split(), *([f"(also called {', '.join(others)})"] if others else [])]
        return f" -- {' '.join(words)}" if words else ""
