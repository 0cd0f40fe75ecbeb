"""Resolves a FROM clause: tables, subqueries, functions, joins and pivots."""

from collections.abc import Set
from typing import Protocol

from sqlglot import exp

from argi_actions.sql._columns import Columns
from argi_actions.sql._functions import UNNESTING, name_of, table_function_columns
from argi_actions.sql._query import BadSql
from argi_actions.sql._schema import Entry, closest
from argi_actions.sql._scopes import MAX_SOURCES, Scope, Shape, Source, listing, suggestion, unknown_column

_OWN_PARTS = {"this", "db", "catalog", "alias", "joins", "laterals", "pivots", "rows_from"}


class QueryResolver(Protocol):
    """What a FROM clause needs of the check that it is part of."""

    columns: Columns
    tables: dict[str, Entry]
    functions: Set[str]

    def query(self, node: exp.Expr, outer: Scope, *, in_from: bool = False) -> Shape: ...

    def expression(self, root: exp.Expr, scope: Scope) -> None: ...


class FromClause:
    """Adds the sources of one SELECT to its scope, from left to right."""

    def __init__(self, resolver: QueryResolver, scope: Scope) -> None:
        self.resolver = resolver
        self.rules = resolver.columns.rules
        self.columns = resolver.columns
        self.scope = scope
        self.late_conditions: list[exp.Expr] = []
        """SQLite lets an ON name a table that is joined later."""

    def add(self, node: exp.Expr) -> None:
        start = len(self.scope.sources)
        node = node.this if isinstance(node, exp.Final) else node
        if isinstance(node, exp.Subquery) and _is_join(node.this):
            self.add(node.this)
            if node.alias:
                self._combine(start, node)
        else:
            self._append(self._source(node))
        self._pivots(node, start)
        self.joins(node)

    def joins(self, node: exp.Expr) -> None:
        for lateral in node.args.get("laterals") or ():
            self.add(lateral)
        for join in node.args.get("joins") or ():
            if join.kind == "ARRAY":
                self._array_join(join)
                continue
            start = len(self.scope.sources)
            self.add(join.this)
            left, right = self.scope.sources[:start], self.scope.sources[start:]
            self._using(join, left, right)
            for part in join.iter_expressions():
                if part.arg_key == "on" and self.rules.sqlite:
                    self.late_conditions.append(part)
                elif part.arg_key not in ("this", "using", "pivots"):
                    self.resolver.expression(part, self.scope)
            if join.kind in ("SEMI", "ANTI"):
                del self.scope.sources[start:]
            self._pivots(join, 0)

    def _array_join(self, join: exp.Join) -> None:
        """ClickHouse's `ARRAY JOIN tags AS tag`."""
        arrays = list(join.iter_expressions())
        for array in arrays:
            self.resolver.expression(array, self.scope)
        names = [self.columns.made(array.args["alias"]) for array in arrays if isinstance(array, exp.Alias)]
        self._append(Source(Shape(names), set(), None, ""))

    def _append(self, source: Source) -> None:
        if len(self.scope.sources) >= MAX_SOURCES:
            raise BadSql(f"A SELECT may join at most {MAX_SOURCES} tables.")
        for other in self.scope.sources:
            # SQLite minds only once a column is ambiguous. Tables of two schemas may share a name.
            twins = source.entry and other.entry and source.shown != other.shown
            if other.qualifiers & source.qualifiers and not (self.rules.sqlite or twins):
                raise BadSql(f"{source.shown} stands twice in FROM. Give each its own alias.")
        self.scope.sources.append(source)

    def _source(self, node: exp.Expr) -> Source:
        inner = node.this if isinstance(node, exp.Table | exp.Lateral | exp.TableFromRows) else node
        if isinstance(inner, exp.Dot) and isinstance(inner.expression, exp.Func):
            inner = inner.expression
        if isinstance(node, exp.Table):
            for part in node.iter_expressions():
                if part.arg_key not in _OWN_PARTS:
                    self.resolver.expression(part, self.scope)
            if isinstance(inner, exp.Identifier):
                return self._table(node)
            if calls := node.args.get("rows_from"):
                shape = all_columns([self._source(call) for call in calls])
                return self._aliased(node, Source(shape, set(), None, ""), grow=True)
        if isinstance(inner, exp.Func):
            return self._function(node, inner)
        if not isinstance(inner, exp.Subquery | exp.Values | exp.Select):
            raise BadSql("FROM takes a table's name or a subquery.")
        sees_siblings = isinstance(node, exp.Lateral) or self.rules.duckdb
        outer = self.scope if sees_siblings else Scope(self.scope.parent, self.scope.ctes)
        shape = self.resolver.query(inner, outer, in_from=inner is node)
        return self._aliased(node if node.args.get("alias") else inner, Source(shape, set(), None, ""))

    def _table(self, node: exp.Table) -> Source:
        parts: list[exp.Expr] = list(node.parts)
        written, key = self.columns.written(*parts), self.rules.key(node.this)
        if len(parts) == 1 and key in self.scope.ctes:
            self.columns.size += self.scope.ctes[key].size
            return self._aliased(node, Source(self.scope.ctes[key], {key}, node.this, written))
        index = self.columns.index
        if not (found := index.find(parts)):
            if written.lower() == "dual" and self.rules.name in ("oracle", "mysql"):
                return self._aliased(node, Source(Shape([]), {key}, node.this, written))
            near = closest(node.name, [(name, name) for name in self.scope.ctes])
            near += index.closest_tables(node.name)
            message = f"Unknown table {written[:130]}.{suggestion(near[:3])}"
            if len(index.entries) <= 20:
                message += f" The tables are: {listing([e.shown for e in index.entries.values()])}."
            raise BadSql(message)
        entry, is_real = found
        self.resolver.tables[entry.name] = entry
        if not is_real:
            if len(entry.real) == 1 and self.rules.key(entry.real[0]) in self.scope.ctes:
                raise BadSql(f"A WITH query hides the table {written}. Give it another name.")
            names = [part.copy() for part in reversed(entry.real)]
            for role, name in zip(("this", "db", "catalog"), [*names, None, None], strict=False):
                node.set(role, name)
        shape = Shape(list(entry.fields.values()))
        return self._aliased(node, Source(shape, entry.qualifiers, node.this, written, node, entry))

    def _function(self, node: exp.Expr, call: exp.Func) -> Source:
        name = name_of(call)
        known = table_function_columns(name, self.rules.name)
        own = any(function.rpartition(".")[2] == name for function in self.resolver.functions)
        if known is None and not own:
            raise BadSql(f"The function {name[:60]} is not allowed in FROM.")
        for argument in call.iter_expressions():
            if argument.arg_key not in ("alias", "offset"):
                self.resolver.expression(argument, self.scope)
        named = node if node.args.get("alias") else call
        alias = named.args["alias"].this if named.args.get("alias") else None
        own_name = exp.Identifier(this=name)
        fields = [self.columns.made(column) for column in _declared_columns(call)]
        fields = fields or [self.columns.made(exp.Identifier(this=column)) for column in known or ()]
        if self.rules.postgres and name == "unnest" and len(call.expressions) == 1:
            fields = self.columns.composite_fields(call.expressions[0], self.scope)
        only_column = self.columns.made(alias if alias and self.rules.postgres else own_name)
        # In PostgreSQL, t.f calls f(t) where t has no such column, so nothing there is left open.
        is_open = not self.rules.postgres and (known is None or name in UNNESTING)
        source = Source(Shape(fields or [only_column], is_open), {self.rules.key(own_name)}, own_name, name)
        if self.rules.postgres and name == "unnest" and alias and not (fields or named.alias_column_names):
            source.unnest_alias = named.args["alias"]
        source = self._aliased(named, source, grow=True)
        if counter := call.args.get("offset") or node.args.get("ordinality"):
            counter = counter if isinstance(counter, exp.Expr) else exp.Identifier(this="ordinality")
            source.shape.fields.append(self.columns.made(counter))
        return source

    def _aliased(self, node: exp.Expr, source: Source, *, grow: bool = False) -> Source:
        alias = node.args.get("alias")
        if not isinstance(alias, exp.TableAlias):
            return source
        if alias.this:
            source.qualifiers = {self.rules.key(alias.this)}
            source.real, source.shown = alias.this, self.columns.written(alias.this)
        if alias.columns:
            self.columns.read_whole.append(source)
            source.shape = self.columns.renamed(source.shape, alias, grow=grow)
        return source

    def _combine(self, start: int, node: exp.Expr) -> None:
        """Make the sources from `start` on into one, under the alias of `node`."""
        sources = self.scope.sources[start:]
        self.columns.read_whole += sources
        del self.scope.sources[start:]
        self._append(self._aliased(node, Source(all_columns(sources), set(), None, "")))

    def _using(self, join: exp.Join, left: list[Source], right: list[Source]) -> None:
        if join.method == "NATURAL":
            self.columns.read_whole += left + right
            shared = {self.rules.column_key(column.real) for column in all_columns(left).fields}
            for source in right:
                fields = source.shape.fields
                source.merged |= {f.key for f in fields if self.rules.column_key(f.real) in shared}
        for item in join.args.get("using") or ():
            name = item.this if isinstance(item, exp.Column) else item
            key, found = self.rules.column_key(name), []
            for side in (left, right):
                found += Scope(sources=side).matches(key)[:1]
                if not (Scope(sources=side).matches(key) or all_columns(side).open):
                    raise unknown_column(f"{self.columns.written(name)} in USING", name, side, Scope(), key)
            if len({self.rules.column_key(column.real) for _, column in found}) > 1:
                raise BadSql(f"These tables cannot be joined with USING ({name.name}). Use ON.")
            for source, column in found:
                self.columns.rename(name, column)
                if source in right:
                    source.merged.add(column.key)

    def _pivots(self, node: exp.Expr, start: int) -> None:
        for pivot in node.args.get("pivots") or ():
            self.pivot(pivot, start)

    def pivot(self, pivot: exp.Expr, start: int) -> None:
        """A pivot's columns come from the data, so its result is open."""
        for part in pivot.iter_expressions():
            if part.arg_key not in ("this", "alias", "columns", "into", "with_"):
                self.resolver.expression(part, self.scope)
        self._combine(start, pivot)
        self.scope.sources[-1].shape.open = True


def all_columns(sources: list[Source]) -> Shape:
    """What `*` stands for."""
    fields = [f for source in sources for f in source.shape.fields if f.key not in source.merged]
    return Shape(fields, any(source.shape.open for source in sources))


def _declared_columns(call: exp.Expr) -> list[exp.Expr]:
    """The names in the COLUMNS of a JSON_TABLE, nested ones too, or in the WITH of an OPENJSON."""
    names: list[exp.Expr] = []
    for part in call.iter_expressions():
        if isinstance(part, exp.JSONSchema | exp.JSONColumnDef | exp.OpenJSONColumnDef):
            names += [part.this] if part.this else _declared_columns(part)
    return names


def _is_join(node: exp.Expr) -> bool:
    """Whether brackets hold tables, as in `FROM (a JOIN b ON ...)`, and not a query."""
    while isinstance(node, exp.Subquery) and not (node.args.get("joins") or node.alias):
        node = node.this
    return isinstance(node, exp.Table | exp.Subquery)
