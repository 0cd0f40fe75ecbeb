"""What names mean at one place in a query."""

from dataclasses import dataclass, field

from sqlglot import exp

from argi_actions.sql._query import BadSql
from argi_actions.sql._schema import Entry, Field, closest

MAX_COLUMNS = 2000
MAX_SOURCES = 100
_LISTED = 40


@dataclass
class Shape:
    """The columns of a table or a query. It is `open` if there are more, which only the database knows."""

    fields: list[Field]
    open: bool = False
    size: int = 1
    """For a WITH query, the nodes that each mention of it stands for."""

    def named(self, key: str, *, synonyms: bool = False) -> Field | None:
        return next((f for f in self.fields if f.key == key or (synonyms and key in f.synonyms)), None)


@dataclass(eq=False)
class Source:
    """One item of a FROM clause."""

    shape: Shape
    qualifiers: set[str]
    real: exp.Identifier | None
    """The name that qualifies its columns in the SQL that runs."""
    shown: str
    table: exp.Table | None = None
    entry: Entry | None = None
    merged: set[str] = field(default_factory=set)
    """Columns that USING has folded into an earlier source's."""
    unnest_alias: exp.TableAlias | None = None
    """PostgreSQL's `unnest(x) t` has the column t, unless x turns out to hold rows. This is that alias."""


@dataclass
class Scope:
    """One SELECT's sources and visible output names, inside those of the queries round it."""

    parent: "Scope | None" = None
    ctes: dict[str, Shape] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    aliases: dict[str, Field] = field(default_factory=dict)

    def child(self) -> "Scope":
        return Scope(self, self.ctes)

    def outwards(self) -> list["Scope"]:
        scopes = [self]
        while scopes[-1].parent:
            scopes.append(scopes[-1].parent)
        return scopes

    def matches(self, key: str, qualifier: str | None = None) -> list[tuple[Source, Field]]:
        """This scope's columns of that name. A synonym counts only where no column has the name itself."""
        sources = [s for s in self.sources if (qualifier in s.qualifiers if qualifier else True)]
        for synonyms in (False, True):
            found = [
                (source, column)
                for source in sources
                if (column := source.shape.named(key, synonyms=synonyms))
                and (qualifier or column.key not in source.merged)
            ]
            if found:
                return found
        return []

    def all_sources(self) -> list[Source]:
        return [source for scope in self.outwards() for source in scope.sources]


def suggestion(names: list[str]) -> str:
    return f" Did you mean {' or '.join(names)}?" if names else ""


def listing(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (", ..." if len(names) > _LISTED else "")


def spellings(sources: list[Source]) -> list[tuple[str, str]]:
    return [(key, f.shown) for s in sources for f in s.shape.fields for key in (f.key, *f.synonyms) if key]


def unknown_column(written: str, name: exp.Expr, searched: list[Source], scope: Scope, key: str) -> BadSql:
    message = f"Unknown column {written[:130]}."
    elsewhere = [f"{s.shown}.{f.shown}" for s in scope.all_sources() if s.shown and (f := s.shape.named(key))]
    aliases = [(alias.key, alias.shown) for alias in scope.aliases.values()]
    message += suggestion(elsewhere[:3] or closest(name.name, spellings(searched) + aliases))
    for source in searched[:4]:
        columns = listing([column.shown for column in source.shape.fields if column.shown])
        message += f" {source.shown or 'The subquery'} has: {columns}." if columns else ""
    if name.args.get("quoted"):
        message += " Text goes in single quotes."
    return BadSql(message)
