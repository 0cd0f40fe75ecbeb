"""Checks every table and column of a tree, scope by scope, and gives each its real name.

sqlglot's `qualify` is not used for this: it passes unknown tables and unknown columns in HAVING,
refuses SQLite's double-quoted text, and knows nothing of synonyms.
"""

from collections.abc import Set
from dataclasses import replace

from sqlglot import exp

from argi_actions.sql._columns import Columns, swap
from argi_actions.sql._functions import name_of
from argi_actions.sql._query import BadSql
from argi_actions.sql._schema import Entry, Field, Index
from argi_actions.sql._scopes import MAX_COLUMNS, Scope, Shape, Source
from argi_actions.sql._sources import FromClause, all_columns

_QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values, exp.Pivot)
_FROM_PARTS = {"from_", "joins", "laterals", "pivots"}


class Resolver:
    """One check of one tree. It changes the tree."""

    def __init__(self, index: Index, functions: Set[str], text: str) -> None:
        self.rules = index.rules
        self.functions = functions
        self.columns = Columns(index, text)
        self.tables: dict[str, Entry] = {}
        self.stars: list[tuple[exp.Expr, list[Source]]] = []
        """Each `*` that can be written out as a list of columns."""
        self._scopes: dict[int, Scope] = {}

    def query(self, node: exp.Expr, outer: Scope, *, in_from: bool = False) -> Shape:
        scope = outer.child()
        if with_ := node.args.get("with_"):
            self._with(with_, scope)
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, scope)
        if isinstance(node, exp.Pivot | exp.Table):
            clause = FromClause(self, scope)
            clause.add(node.this if isinstance(node, exp.Pivot) else node)
            self.columns.read_whole += scope.sources
            if isinstance(node, exp.Pivot):
                clause.pivot(node, 0)
            return all_columns(scope.sources)
        if isinstance(node, exp.Values):
            shape = self._values(node, scope)
        elif isinstance(node, exp.Subquery):
            shape = self.query(node.this, scope)
        else:
            raise BadSql("Only a read-only SELECT is allowed.")
        self._modifiers(node, shape, scope, _FROM_PARTS if in_from else set())
        return shape

    def _with(self, with_: exp.With, scope: Scope) -> None:
        scope.ctes = dict(scope.ctes)
        recursive = with_.recursive or self.rules.sqlite or self.rules.name in ("tsql", "oracle")
        for cte in with_.expressions:
            alias, body = cte.args["alias"], cte.this
            key, before = self.rules.key(alias.this), self.columns.size
            if recursive and isinstance(body, exp.Union) and not body.args.get("by_name"):
                inner = scope.child()
                if own := body.args.get("with_"):
                    self._with(own, inner)
                shape = self._set_operation(body, inner, alias)
            else:
                shape = self.query(body, scope)
            scope.ctes[key] = self.columns.renamed(shape, alias)
            scope.ctes[key].size = self.columns.size - before + 1
        if search := with_.args.get("search"):
            # SEARCH and CYCLE add columns to the last query.
            self.expression(search, scope)
            added = [search.args.get("expression"), search.args.get("using")]
            scope.ctes[key].fields += [self.columns.made(name) for name in added if name]

    def _set_operation(self, node: exp.Expr, scope: Scope, recursive: exp.TableAlias | None = None) -> Shape:
        # A long chain leans left, and is walked without recursion.
        chain = [node]
        while isinstance(chain[-1].this, exp.SetOperation) and not chain[-1].this.args.get("with_"):
            chain.append(chain[-1].this)
        shape = self.query(chain[-1].this, scope)
        arms = [chain[-1].this]
        for link in reversed(chain):
            inner = scope
            # Anywhere else, the query's own name would mean a table or a file of that name.
            if recursive and (link is node or self.rules.sqlite):
                own = {self.rules.key(recursive.this): self.columns.renamed(shape, recursive)}
                inner = Scope(scope, {**scope.ctes, **own})
            other = self.query(link.expression, inner)
            arms.append(link.expression)
            shape.fields[: len(other.fields)] = [
                replace(own, size=own.size + theirs.size)
                for own, theirs in zip(shape.fields, other.fields, strict=False)
            ]
            if link.args.get("by_name"):
                added = [column for column in other.fields if not shape.named(column.key)]
                shape = Shape(shape.fields + added, shape.open or other.open)
            elif len(shape.fields) != len(other.fields) and not (shape.open or other.open):
                raise BadSql(
                    f"The two sides of {link.key.upper()} must have the same number of columns, "
                    f"and have {len(shape.fields)} and {len(other.fields)}."
                )
            self._modifiers(link, shape, scope, set(), arms)
        return shape

    def _modifiers(
        self, node: exp.Expr, shape: Shape, scope: Scope, done: set[str], arms: list[exp.Expr] | None = None
    ) -> None:
        """ORDER BY, LIMIT and the like, after a query that is not a plain SELECT."""
        result = Scope(scope, scope.ctes, [Source(shape, set(), None, "")])
        for part in list(node.iter_expressions()):
            if part.arg_key in _FROM_PARTS - done:
                raise BadSql("A JOIN or a PIVOT must stand in a FROM clause.")
            if part.arg_key in {"this", "expression", "expressions", "with_", "alias", *done}:
                continue
            # These dialects also match an ORDER BY term against what each side selects.
            sides = arms or [] if self.rules.sqlite or self.rules.duckdb else []
            for term in list(part.expressions) if isinstance(part, exp.Order) else [part]:
                self._in_first_of(term, [result, *(self._scopes.get(id(side), result) for side in sides)])

    def _in_first_of(self, term: exp.Expr, scopes: list[Scope]) -> None:
        errors = []
        for scope in scopes[: 1 if term.find(exp.Select) else None]:
            try:
                return self.expression(term, scope)
            except BadSql as error:
                errors.append(error)
        raise errors[0]

    def _values(self, node: exp.Values, scope: Scope) -> Shape:
        for row in node.expressions:
            self.expression(row, scope)
        first, prefix = (0, "col") if self.rules.duckdb else (1, "column")
        width = len(node.expressions[0].expressions) or 1
        return Shape([self.columns.made(exp.Identifier(this=f"{prefix}{first + n}")) for n in range(width)])

    def _select(self, node: exp.Select, scope: Scope) -> Shape:
        self._scopes[id(node)] = scope
        clause = FromClause(self, scope)
        if from_ := node.args.get("from_"):
            clause.add(from_.this)
        clause.joins(node)
        shape, aliases = self._projections(node, scope)
        scope.aliases = {} if self.rules.strict_aliases else aliases
        for condition in clause.late_conditions:
            self.expression(condition, scope)
        for part in list(node.iter_expressions()):
            if part.arg_key in ("order", "group", "distinct"):
                self._terms(part, shape, aliases, scope)
            elif part.arg_key not in ("expressions", "with_", "from_", "joins", "laterals"):
                self.expression(part, scope)
        _check_aggregates(node)
        return shape

    def _projections(self, node: exp.Select, scope: Scope) -> tuple[Shape, dict[str, Field]]:
        shape = Shape([])
        aliases: dict[str, Field] = {}
        if not (self.rules.strict_aliases or self.rules.sqlite):
            scope.aliases = aliases
        for item in list(node.expressions):
            if _is_star(item):
                columns = self._star(item, scope)
                shape.fields += columns.fields
                shape.open |= columns.open
                self.columns.size += sum(column.size for column in columns.fields)
            elif isinstance(item, exp.Column):
                shape.fields.append(self.columns.resolve(item, scope))
            elif self.rules.postgres and isinstance(item, exp.Dot) and item.is_star:
                shape.fields += self.columns.composite_fields(item.this, scope)
                self.expression(item, scope)
            else:
                name, before = self._output_name(item), self.columns.size
                self.expression(item, scope)
                shape.fields.append(column := self.columns.made(name, self.columns.size - before))
                shape.open |= self.rules.duckdb and _may_be_several_columns(item)
                if isinstance(item, exp.Alias):
                    aliases[column.key] = column
            if len(shape.fields) > MAX_COLUMNS:
                raise BadSql(f"A SELECT may have at most {MAX_COLUMNS} columns.")
        return shape, aliases

    def _output_name(self, item: exp.Expr) -> exp.Expr | None:
        if isinstance(item, exp.Alias):
            return item.args.get("alias")
        while isinstance(item, exp.Paren) or (
            self.rules.postgres and isinstance(item, exp.Cast | exp.Window | exp.Filter)
        ):
            item = item.this
        if isinstance(item, exp.Column | exp.Dot):
            return item.this if isinstance(item, exp.Column) else item.expression  # type: ignore[no-any-return]
        return (
            exp.Identifier(this=name_of(item)) if self.rules.postgres and isinstance(item, exp.Func) else None
        )

    def _star(self, item: exp.Expr, scope: Scope) -> Shape:
        star = item.this if isinstance(item, exp.Column) else item
        if isinstance(item, exp.Column):
            key = self.rules.key(item.args["table"])
            sources = [source for source in scope.all_sources() if key in source.qualifiers][:1]
            if not sources and self.rules.has_structs and scope.matches(key):
                self.columns.rename(item.args["table"], scope.matches(key)[0][1])
                return self._star_options(star, Shape([], open=True), scope)
            if not sources or not sources[0].real:
                raise self.columns.unknown_qualifier(list(item.parts), scope)
            item.set("table", sources[0].real.copy())
            shape = Shape(list(sources[0].shape.fields), sources[0].shape.open)
        else:
            sources = list(scope.sources)
            if not sources:
                raise BadSql("SELECT * needs a FROM clause.")
            shape = all_columns(sources)
        plain = isinstance(item.parent, exp.Select) and not any(star.args.values())
        if plain and all(source.real and not (source.merged and star is item) for source in sources):
            self.stars.append((item, sources))
        else:
            self.columns.read_whole += sources
        return self._star_options(star, shape, scope)

    def _star_options(self, star: exp.Expr, shape: Shape, scope: Scope) -> Shape:
        """EXCLUDE, REPLACE and RENAME."""
        for option in list(star.iter_expressions()):
            target = option.this if option.arg_key == "rename" else option
            if option.arg_key == "replace" and isinstance(option, exp.Alias):
                self.expression(option.this, scope)
                target = exp.Column(this=option.args["alias"].copy())
            if not isinstance(target, exp.Column):
                self.expression(option, scope)
                shape.open = True
                continue
            bare = not target.table
            only = Scope(sources=[Source(shape, set(), None, "")])
            column = self.columns.resolve(target, only if bare else scope)
            if option.arg_key == "replace":
                option.set("alias", target.this)
                continue
            shape.fields = [f for f in shape.fields if f is not column and not (bare and f.key == column.key)]
            if option.arg_key == "rename":
                shape.fields.append(self.columns.made(option.args["alias"]))
        return shape

    def _terms(self, clause: exp.Expr, shape: Shape, aliases: dict[str, Field], scope: Scope) -> None:
        """In ORDER BY, GROUP BY and DISTINCT ON, a whole term may be an output's name or number."""
        for term in list(clause.args["on"].iter_expressions() if clause.args.get("on") else ()) or list(
            clause.iter_expressions()
        ):
            value = term.this if isinstance(term, exp.Ordered) else term
            if isinstance(value, exp.Literal) and value.is_int and not shape.open:
                if not 1 <= float(value.name) <= len(shape.fields):
                    raise BadSql(
                        f"{clause.key.upper()} BY {value.name[:20]}: there is no such output column."
                    )
            elif isinstance(value, exp.Column) and not value.table:
                key = self.rules.column_key(value.this)
                if key in aliases and not isinstance(clause, exp.Group):
                    continue
                if key in aliases and not scope.matches(key):
                    # GROUP BY prefers a table's column to an alias, even one that the catalog leaves out.
                    if shape.open:
                        self.columns.read_whole += scope.sources
                    else:
                        swap(value, exp.Literal.number(shape.fields.index(aliases[key]) + 1))
                    continue
                outputs = [column for column in shape.fields if column.key == key]
                if len(outputs) == 1 and len(scope.matches(key)) != 1:
                    self.columns.rename(value.this, outputs[0])
                    continue
            self.expression(term, scope)

    def expression(self, root: exp.Expr, scope: Scope) -> None:
        """Resolve everything under `root`. Long chains of operators rule out recursion."""
        pending = [(root, scope)]
        while pending:
            node, scope = pending.pop()
            self.columns.size += 1
            if _is_star(node):
                if not (isinstance(node, exp.Star) and isinstance(node.parent, exp.Count | exp.Dot)):
                    self._star(node, scope)
                else:
                    pending += [(option, scope) for option in node.iter_expressions()]
            elif isinstance(node, exp.Column):
                if node.arg_key == "field" and not self.rules.duckdb:
                    raise BadSql("IN takes a list or a subquery, in brackets.")
                self.columns.resolve(node, scope)
            elif isinstance(node, (*_QUERIES, exp.Table)):
                _check_width(node, self.query(node, scope))
            else:
                if isinstance(node, exp.Columns | exp.PositionalColumn):
                    self.columns.read_whole += scope.sources
                elif isinstance(node, exp.Lambda) and self.rules.duckdb and not node.args.get("colon"):
                    # DuckDB may read `x -> y` as JSON access to a column x.
                    self.columns.read_whole += scope.all_sources()
                elif isinstance(node, exp.Dot) and self.rules.postgres:
                    self._check_field(node, scope)
                elif isinstance(node, exp.Window):
                    _check_window(node)
                elif isinstance(node, exp.Comprehension):
                    names = [node.expression, node.args.get("position")]
                    variables = Shape([self.columns.made(name) for name in names if name])
                    pending.append((node.args["iterator"], scope))
                    scope = Scope(scope, scope.ctes, [Source(variables, set(), None, "")])
                children = node.iter_expressions(reverse=True)
                pending += [(child, scope) for child in children if child.arg_key != "iterator"]

    def _check_field(self, dot: exp.Dot, scope: Scope) -> None:
        """PostgreSQL reads (x).f as the call f(x) where x has no such field."""
        if isinstance(dot.expression, exp.Func) or dot.name.lower() in self.functions:
            return
        known = Shape(self.columns.composite_fields(dot.this, scope))
        if not (known.fields if dot.is_star else known.named(self.rules.column_key(dot.expression))):
            raise BadSql(
                f"The field or function {dot.name[:60]} is not allowed after a dot. "
                "Only the fields that a column's type lists can be read."
            )


def _may_be_several_columns(item: exp.Expr) -> bool:
    """In DuckDB. Its `unnest` of a struct gives a column for each field."""
    return bool(item.find(exp.Columns)) or item.is_star or isinstance(item, exp.Explode)


def _is_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) or (isinstance(node, exp.Column) and isinstance(node.this, exp.Star))


def _check_width(subquery: exp.Expr, shape: Shape) -> None:
    parent = subquery.parent
    if shape.open or not isinstance(parent, exp.In | exp.Binary):
        return
    other = parent.expression if subquery.arg_key == "this" else parent.this
    if isinstance(other, exp.Column | exp.Literal) and len(shape.fields) != 1:
        raise BadSql(
            f"A subquery that is compared with one value must give 1 column, not {len(shape.fields)}."
        )


def _check_window(window: exp.Window) -> None:
    name, select = window.args.get("alias"), window.parent_select
    if name and select and window.args.get("over") != "KEEP":
        defined = {other.name.lower() for other in select.args.get("windows") or ()}
        if name.name.lower() not in defined:
            raise BadSql(f"Unknown window {name.name[:60]}. Define it in a WINDOW clause.")


def _check_aggregates(select: exp.Select) -> None:
    # In a subquery, an aggregate may belong to the query outside.
    if select.parent_select and not isinstance(select.parent, exp.CTE):
        return
    for role in ("where", "group"):
        clause = select.args.get(role)
        for node in clause.walk(prune=lambda node: isinstance(node, _QUERIES)) if clause else ():
            # SQLite's max(a, b) and min(a, b) are not aggregates.
            if isinstance(node, exp.AggFunc) and not (
                isinstance(node, exp.Max | exp.Min) and node.expressions
            ):
                where = "WHERE" if role == "where" else "GROUP BY"
                raise BadSql(
                    f"The aggregate {name_of(node)}() cannot stand in {where}. Use HAVING or a subquery."
                )
