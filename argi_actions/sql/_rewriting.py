"""Changes to a resolved tree before it is written: listed columns only, and the row limit."""

from sqlglot import exp

from argi_actions.sql._resolver import Resolver
from argi_actions.sql._scopes import Source


def keep_to_listed_columns(resolver: Resolver) -> None:
    """The real table may have columns that the catalog leaves out, and `*` must not give those."""
    narrowed = set(resolver.columns.read_whole)
    for star, sources in resolver.stars:
        if any(source.entry and source not in narrowed for source in sources):
            star.replace([column for source in sources for column in _written_out(source)])
    for source in narrowed:
        if source.table and source.entry:
            table = source.table
            outside = {role: table.args.get(role) for role in ("alias", "joins", "laterals", "pivots")}
            outside["alias"] = outside["alias"] or exp.TableAlias(this=table.this.copy())
            for role in outside:
                table.set(role, None)
            columns = [exp.Column(this=column.real.copy()) for column in source.entry.fields.values()]
            select = exp.Select(expressions=columns)
            table.replace(exp.Subquery(this=select, **outside))
            select.set("from_", exp.From(this=table))


def _written_out(source: Source) -> list[exp.Expr]:
    assert source.real
    names = [column.real.copy() for column in source.shape.fields] if source.entry else [exp.Star()]
    return [exp.Column(this=name, table=source.real.copy()) for name in names]


def keep_sqlite_casts(tree: exp.Expr) -> None:
    """SQLite casts to all of these as to NUMERIC. sqlglot would write REAL, date() and so on, which differ."""
    for cast in tree.find_all(exp.Cast):
        if cast.to.is_type("decimal", "boolean", "date", "datetime", "time", "timestamp"):
            name = "NUMERIC" if cast.to.is_type("decimal") else cast.to.this.value
            cast.set("to", exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=name))


def limit_rows(tree: exp.Expr, most: int) -> exp.Expr:
    limit = tree.args.get("limit")
    count = limit and limit.args.get("count" if isinstance(limit, exp.Fetch) else "expression")
    options = limit and limit.args.get("limit_options")
    exact = not (options and (options.args.get("percent") or options.args.get("with_ties")))
    if isinstance(count, exp.Literal) and count.is_int and exact:
        if float(count.name) > most:
            count.replace(exp.Literal.number(most))
        return tree
    if limit or not isinstance(tree, exp.Select | exp.SetOperation):
        inner = exp.Subquery(this=tree, alias=exp.TableAlias(this=exp.to_identifier("limited")))
        tree = exp.Select(expressions=[exp.Star()], from_=exp.From(this=inner))
    tree.set("limit", exp.Limit(expression=exp.Literal.number(most)))
    return tree
