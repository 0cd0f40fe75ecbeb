"""Tables and columns as an app declares them, and the index that finds them by name."""

import csv
import difflib
import hashlib
import io
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from sqlglot import exp

from argi_actions.errors import UsageError
from argi_actions.sql.dialects import Rules


@dataclass(frozen=True)
class Column:
    """A column of a catalog's table.

    Args:
        type: Its type, as the model sees it. For PostgreSQL, a composite type lists the fields that a query
            may read: "place(city text, zip int)".
        description: What it holds, for the model.
        synonyms: Other names that a query may use for it.
        primary_key: Whether it is part of the table's key.
        references: The "table.column" that it is a foreign key to.
    """

    type: str = ""
    description: str = ""
    _: KW_ONLY
    synonyms: Sequence[str] = ()
    primary_key: bool = False
    references: str | None = None


@dataclass(frozen=True)
class Table:
    """A table or view.

    Args:
        columns: Each column's name, with a `Column` or only its type.
        description: What it holds, for the model.
        synonyms: Other names that a query may use for it.
    """

    columns: Mapping[str, Column | str]
    description: str = ""
    _: KW_ONLY
    synonyms: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Field:
    """A column that a query can name: a catalog's, or one that the query itself makes."""

    real: exp.Identifier
    key: str
    """The key of the name that the model sees."""
    shown: str
    synonyms: frozenset[str] = frozenset()
    spec: Column | None = None
    size: int = 1
    """The nodes of its expression, with the columns that it names written out."""


@dataclass(eq=False)
class Entry:
    """A catalog's table."""

    name: str
    real: list[exp.Identifier]
    shown: str
    spec: Table
    fields: dict[str, Field] = field(default_factory=dict)
    qualifiers: set[str] = field(default_factory=set)


def as_tables(tables: Mapping[str, Table | Mapping[str, Column | str]]) -> dict[str, Table]:
    """The declared tables, with every short form written out and every mistake raised."""
    if not isinstance(tables, Mapping) or not tables:
        raise UsageError('A catalog needs at least one table, as in Catalog({"orders": {"id": "int"}}).')
    result = {}
    for name, declared in tables.items():
        table = declared if isinstance(declared, Table) else Table(declared)
        if not (isinstance(name, str) and name and isinstance(table.columns, Mapping) and table.columns):
            raise UsageError(f'The table {name!r} needs a name, and columns as in {{"id": "int"}}.')
        columns = {key: Column(c) if isinstance(c, str) else c for key, c in table.columns.items()}
        for key, column in columns.items():
            if not (isinstance(key, str) and key and isinstance(column, Column)):
                raise UsageError(f'The column {name}.{key} must be a type such as "int", or a Column.')
        if any(
            isinstance(synonyms, str)
            for synonyms in (table.synonyms, *(c.synonyms for c in columns.values()))
        ):
            raise UsageError(f'In the table {name!r}, synonyms must be a list, as in synonyms=["client"].')
        result[name] = Table(columns, table.description, synonyms=table.synonyms)
    return result


def columns_of(table: Table) -> Iterator[tuple[str, Column]]:
    for name, column in table.columns.items():
        yield name, Column(column) if isinstance(column, str) else column


class Index:
    """Finds tables by the names that a query may use, in a time that does not grow with their number."""

    def __init__(
        self, tables: Mapping[str, Table], rules: Rules, database: str | None, *, stand_ins: bool = False
    ) -> None:
        self.database = rules.key(rules.stored(database)) if database else None
        self.rules = rules
        self.stand_ins = stand_ins
        self.entries: dict[str, Entry] = {}
        self._paths: dict[tuple[str, ...], Entry] = {}
        self._trigrams: dict[str, list[tuple[str, str]]] = defaultdict(list)
        # Columns that share a name share a stand-in, so that USING and NATURAL JOIN keep their meaning.
        self._numbers: dict[str, int] = defaultdict(itertools.count(1).__next__)
        for number, (name, table) in enumerate(tables.items(), 1):
            self._add(name, table, number)
        for entry in self.entries.values():
            for column in entry.fields.values():
                self.target(column)

    def _add(self, name: str, table: Table, number: int) -> None:
        rules = self.rules
        names = [next(iter(table.synonyms), f"t{number}")] if self.stand_ins else [name]
        names += [synonym for synonym in table.synonyms if synonym != names[0]]
        shown = ".".join(map(rules.spell, split_name(names[0])))
        entry = self.entries[name] = Entry(name, [rules.stored(p) for p in split_name(name)], shown, table)
        for spoken in names:
            parts = split_name(spoken)
            paths = {tuple(rules.key(rules.stored(part)) for part in parts)}
            if spoken != name:
                paths.add(tuple(rules.key(exp.Identifier(this=part)) for part in parts))
            for path in paths:
                if (other := self._paths.setdefault(path, entry)) is not entry:
                    raise UsageError(f"{spoken!r} names both {other.name!r} and {name!r}. Rename one.")
                entry.qualifiers.add(path[-1])
            for trigram in _trigrams(parts[-1]):
                self._trigrams[trigram].append((parts[-1], shown))
        taken: dict[str, str] = {}
        for column_name, column in columns_of(table):
            made = entry.fields[column_name] = self._field(column_name, column)
            for key in {made.key, *made.synonyms}:
                if taken.setdefault(key, column_name) != column_name:
                    raise UsageError(
                        f"In {name!r}, {key!r} names both {taken[key]!r} and {column_name!r}. Rename one."
                    )

    def _field(self, name: str, column: Column) -> Field:
        rules = self.rules
        real = rules.stored(name)
        spoken = name
        if self.stand_ins:
            spoken = column.synonyms[0] if column.synonyms else f"c{self._numbers[rules.column_key(real)]}"
        synonyms = frozenset(
            rules.column_key(form)
            for synonym in column.synonyms
            for form in (rules.stored(synonym), exp.Identifier(this=synonym))
        )
        return Field(real, rules.column_key(rules.stored(spoken)), rules.spell(spoken), synonyms, column)

    def find(self, parts: Sequence[exp.Expr]) -> tuple[Entry, bool] | None:
        """The table that a dotted name means, and whether that is its real name."""
        written = tuple(map(self.rules.key, parts))
        path = written if written in self._paths else self.without_database(written)
        default = self.rules.default_schema
        entry = self._paths.get(path)
        if entry is None and default and len(path) == 1:
            entry = self._paths.get(path := (default, *path))
        elif entry is None and len(path) == 2 and path[0] == default:
            entry = self._paths.get(path := path[1:])
        return (entry, path == tuple(map(self.rules.key, entry.real))) if entry else None

    def without_database(self, path: tuple[str, ...]) -> tuple[str, ...]:
        """A table's path without the catalog's own database at its start."""
        return path[1:] if len(path) == 3 and path[0] == self.database else path

    def target(self, column: Field) -> tuple[Entry, Field] | None:
        """What a foreign key points to."""
        if not (column.spec and column.spec.references):
            return None
        table, _, name = column.spec.references.rpartition(".")
        if table not in self.entries or name not in self.entries[table].fields:
            raise UsageError(
                f'references={column.spec.references!r} is not a "table.column" of this catalog.'
            )
        return self.entries[table], self.entries[table].fields[name]

    def closest_tables(self, name: str) -> list[str]:
        # The rarest trigrams tell tables apart, and keep this quick in a large catalog.
        postings = sorted(filter(None, map(self._trigrams.get, _trigrams(name))), key=len)
        votes = Counter(candidate for posting in postings[:8] for candidate in posting[:200])
        return closest(name, [candidate for candidate, _ in votes.most_common(10)])

    def digest(self) -> str:
        """Changes whenever a stand-in comes to mean something else."""
        meanings = [
            (entry.shown, entry.name, [(column.shown, name) for name, column in entry.fields.items()])
            for entry in self.entries.values()
        ]
        return hashlib.sha256(json.dumps(meanings).encode()).hexdigest()[:16]


def split_name(name: str) -> list[str]:
    """The parts of "schema.table". A part that holds a dot stands in double quotes."""
    return next(csv.reader([name], delimiter="."))


def join_name(*parts: str | None) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=".", lineterminator="\n").writerow(filter(None, parts))
    return text.getvalue()[:-1]


def _trigrams(name: str) -> list[str]:
    padded = f"  {name.lower()[:100]} "
    return list(dict.fromkeys(padded[start : start + 3] for start in range(len(padded) - 2)))


def closest(name: str, candidates: Iterable[tuple[str, str]], cutoff: float = 0.6) -> list[str]:
    """Of (spelling, what to suggest) pairs, the suggestions whose spelling is nearest to `name`."""
    by_spelling = {spelling.lower(): suggestion for spelling, suggestion in candidates}
    matches = difflib.get_close_matches(name.lower()[:100], by_spelling, 3, cutoff)
    return list(dict.fromkeys(by_spelling[match] for match in matches))
