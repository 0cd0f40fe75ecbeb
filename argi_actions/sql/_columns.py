"""Resolves one column reference, and gives it its real name."""

import re

from sqlglot import exp

from argi_actions.sql._chains import CHAINED_CALL
from argi_actions.sql._functions import name_of, table_function_columns
from argi_actions.sql._query import BadSql
from argi_actions.sql._schema import Field, Index, closest
from argi_actions.sql._scopes import Scope, Shape, Source, listing, spellings, suggestion, unknown_column

_HAS_FIELDS = re.compile(r"struct|json|map|union|record|variant|object|row|super|^$", re.IGNORECASE)
# In a PostgreSQL type such as `place(city text, "Zip" int)`.
_DECLARED_FIELD = re.compile(r'[(,]\s*(?:"([^"]+)"|([^\W\d]\w*))\s+[\w"]')
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.Glob, exp.Is)


def swap(old: exp.Expr, new: exp.Expr) -> None:
    """`old.replace(new)`, which in a long list would number every sibling again."""
    if old.parent is None or old.arg_key is None or old.index is None:
        old.replace(new)
        return
    old.parent.args[old.arg_key][old.index] = new
    new.parent, new.arg_key, new.index = old.parent, old.arg_key, old.index


def _name_unnested_column(source: Source) -> None:
    """Make sure that `unnest(x) t` has the column t. If not, `t` may be an unlisted column, and `t.t` a call."""
    if alias := source.unnest_alias:
        alias.set("columns", [alias.this.copy()])


class Columns:
    """The column look-ups of one check."""

    def __init__(self, index: Index, text: str) -> None:
        self.index = index
        self.rules = index.rules
        self.text = text
        self.read_whole: list[Source] = []
        """Sources from which the database could take a column that the catalog leaves out."""
        self.size = 0
        """The nodes seen so far, were every WITH query and derived column written out where it is named."""

    def made(self, name: exp.Expr | None, size: int = 1) -> Field:
        """A column that the query itself defines."""
        if name is None:
            return Field(exp.Identifier(this=""), "", "")
        real = exp.Identifier(this=name.name, quoted=name.args.get("quoted"))
        return Field(real, self.rules.column_key(real), self.written(real), size=size)

    def renamed(self, shape: Shape, alias: exp.TableAlias, *, grow: bool = False) -> Shape:
        """The shape under an alias's list of columns, as in `t(a, b)`."""
        names = [name.this if isinstance(name, exp.ColumnDef) else name for name in alias.columns]
        if len(names) > len(shape.fields) and not (grow or shape.open):
            raise BadSql(f"{alias.name} names {len(names)} columns, and has only {len(shape.fields)}.")
        sizes = [column.size for column in shape.fields] + [1] * len(names)
        return Shape([*map(self.made, names, sizes), *shape.fields[len(names) :]], shape.open)

    def composite_fields(self, value: exp.Expr, scope: Scope) -> list[Field]:
        """The fields that a PostgreSQL value is known to have: by its declared type, or as a function's result."""
        value = value.unnest()
        if isinstance(value, exp.Func):
            names = table_function_columns(name_of(value), self.rules.name) or ()
            # A function with one column gives a plain value.
            return [self.made(exp.Identifier(this=name)) for name in names if len(names) > 1]
        spec = self._find(value.copy(), scope).spec if isinstance(value, exp.Column) else None
        declared = _DECLARED_FIELD.findall(spec.type) if spec else []
        return [self.made(exp.Identifier(this=exact or bare, quoted=bool(exact))) for exact, bare in declared]

    def written(self, *parts: exp.Expr) -> str:
        return ".".join(p.sql(self.rules.dialect) if p.args.get("quoted") else p.name for p in parts)

    def rename(self, name: exp.Expr, column: Field) -> bool:
        """Put the real name in place of a synonym or a stand-in."""
        if self.rules.column_key(name) == self.rules.column_key(column.real):
            return False
        name.set("this", column.real.name)
        name.set("quoted", column.real.quoted)
        return True

    def resolve(self, node: exp.Column, scope: Scope) -> Field:
        try:
            column = self._find(node, scope)
        except BadSql as error:
            if call := node.meta.get(CHAINED_CALL):
                raise BadSql(
                    f"The function {call[:130]} is not allowed, or its column is wrong. {error}"
                ) from None
            raise
        self.size += column.size
        return column

    def _find(self, node: exp.Column, scope: Scope) -> Field:
        parts: list[exp.Expr] = list(node.parts)
        if len(parts) == 1:
            return self._bare(node, scope)
        # The column is the last part, unless the parts after it are a struct's fields.
        for position in range(len(parts) - 1, 0, -1):
            if (column := self._qualified(node, parts, position, scope)) is not None:
                return column if position == len(parts) - 1 else self._member(column, parts, position)
        for level in scope.outwards():
            if found := level.matches(self.rules.column_key(parts[0])):
                return self._member(found[0][1], parts, 0)
        sources = scope.all_sources()
        if self.rules.has_structs and any(source.shape.open for source in sources):
            # It may be a field of a struct that only the database knows, as after UNNEST.
            self.read_whole += sources
            return self.made(parts[-1])
        raise self.unknown_qualifier(parts, scope)

    def unknown_qualifier(self, parts: list[exp.Expr], scope: Scope) -> BadSql:
        sources = [source for source in scope.all_sources() if source.shown]
        names = [(source.shown, source.shown) for source in sources]
        names += [(source.entry.shown, source.shown) for source in sources if source.entry]
        return BadSql(
            f"Unknown table or alias {self.written(*parts[:-1])[:130]} in {self.written(*parts)[:200]}."
            f"{suggestion(closest(parts[-2].name, names))}"
            f" FROM has: {listing([source.shown for source in sources]) or 'nothing'}."
        )

    def _member(self, column: Field, parts: list[exp.Expr], position: int) -> Field:
        if self.rules.plain_values or (column.spec and not _HAS_FIELDS.search(column.spec.type)):
            raise BadSql(f"Unknown column {self.written(*parts)[:200]}: {column.shown} has no fields.")
        self.rename(parts[position], column)
        return self.made(parts[-1])

    def _qualified(self, node: exp.Column, parts: list[exp.Expr], at: int, scope: Scope) -> Field | None:
        qualifier, key = self.rules.key(parts[at - 1]), self.rules.column_key(parts[at])
        searched: list[Source] = []
        for level in scope.outwards():
            sources = [s for s in level.sources if qualifier in s.qualifiers and self._in(s, parts[: at - 1])]
            if not sources:
                continue
            if found := level.matches(key, qualifier):
                source, column = self._only(found, node)
                _name_unnested_column(source)
                if at == len(parts) - 1:
                    self.rename(parts[at], column)
                    node.set("catalog", None)
                    if sum(bool(s.qualifiers & source.qualifiers) for s in scope.all_sources()) == 1:
                        node.set("db", None)
                if source.real and self.rules.key(source.real) != qualifier:
                    parts[at - 1].replace(source.real.copy())
                return column
            if self._unlisted(key, sources):
                # If it is not there, the database may go on to an outer table of the same name.
                self.read_whole += [
                    s for s in scope.all_sources() if qualifier in s.qualifiers and s not in sources
                ]
                return self.made(parts[at])
            searched += sources
            # Only SQLite goes on to an outer table of the same name.
            if not self.rules.sqlite:
                break
        if searched:
            raise unknown_column(self.written(*parts), parts[at], searched, scope, key)
        return None

    def _in(self, source: Source, schema: list[exp.Expr]) -> bool:
        """Whether `schema`, which may be empty, is where the source's table is."""
        if not schema:
            return True
        if source.entry is None:
            return False
        path = [self.rules.key(part) for part in source.entry.real[:-1]] or [self.rules.default_schema or ""]
        written = [self.rules.key(part) for part in schema]
        return written in (path[-len(schema) :], [self.index.database, *path])

    def _bare(self, node: exp.Column, scope: Scope) -> Field:
        name = node.this
        key = self.rules.column_key(name)
        # The database looks in these first, and would prefer an unlisted column of this name.
        passed: list[Source] = []
        for level in scope.outwards():
            found = level.matches(key)
            if key in level.aliases and not (len(found) == 1 and found[0][1].key == key):
                self.read_whole += passed + level.sources
                return level.aliases[key]
            if found:
                self.read_whole += passed
                source, column = self._only(found, node)
                select = node.parent_select
                if source.unnest_alias and not (select and select.args.get("group")):
                    self.read_whole += scope.all_sources()
                else:  # A narrowed table has no key, on which GROUP BY may rely.
                    _name_unnested_column(source)
                merged = any(column.key in other.merged for other in level.sources)
                # Qualified, the real name cannot be taken for an alias or another table's column.
                if self.rename(name, column) and source.real and not merged:
                    node.set("table", source.real.copy())
                return column
            passed += level.sources
        sources = scope.all_sources()
        if self._unlisted(key, sources):
            if key.lower() not in self.rules.pseudocolumns:
                self.read_whole += sources
            return self.made(name)
        if self.rules.dialect.TABLES_REFERENCEABLE_AS_COLUMNS:
            for source in sources:
                if self.rules.key(name) in source.qualifiers and source.real:
                    self.read_whole += sources
                    node.set("this", source.real.copy())
                    return self.made(name)
        if self._is_text(node, sources):
            swap(node, exp.Literal.string(name.name))
            return self.made(None)
        raise unknown_column(self.written(name), name, sources, scope, key)

    def _unlisted(self, key: str, sources: list[Source]) -> bool:
        pseudo = key.lower() in self.rules.pseudocolumns
        return any(source.shape.open or (pseudo and source.entry) for source in sources)

    def _only(self, found: list[tuple[Source, Field]], node: exp.Column) -> tuple[Source, Field]:
        if len(found) > 1:
            options = list(dict.fromkeys(f"{source.shown}.{column.shown}" for source, column in found))
            fix = (
                f"Write {' or '.join(options[:4])}." if len(options) > 1 else "Give each table its own alias."
            )
            raise BadSql(f"The column {self.written(*node.parts)[:130]} is ambiguous. {fix}")
        return found[0]

    def _is_text(self, node: exp.Column, sources: list[Source]) -> bool:
        """SQLite reads "x" as text if no column has that name, which would hide every misspelling.

        So it is text only where a value is expected, and where it does not look like a column gone wrong.
        """
        start = node.this.meta.get("start")
        if not (self.rules.sqlite or self.rules.mysql) or start is None or self.text[start] != '"':
            return False
        name_like = "_" in node.name or isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join)
        if name_like and closest(node.name, spellings(sources), cutoff=0.85):
            return False
        place: exp.Expr = node
        while isinstance(place.parent, exp.Paren | exp.Lower | exp.Upper | exp.Collate):
            place = place.parent
        parent, role = place.parent, place.arg_key
        if isinstance(parent, _COMPARISONS):
            right = parent.expression
            return role != "this" or (isinstance(right, exp.Column) and not right.this.args.get("quoted"))
        if isinstance(parent, exp.If):
            return role != "this" or (isinstance(parent.parent, exp.Case) and bool(parent.parent.this))
        if isinstance(parent, exp.In | exp.Between):
            return role != "this"
        is_argument = (
            isinstance(parent, exp.Func) and not isinstance(parent, exp.Connector) and role != "this"
        )
        return (is_argument or isinstance(parent, exp.DPipe)) and not closest(node.name, spellings(sources))
