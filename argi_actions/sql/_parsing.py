"""Text to one syntax tree, within limits of size, depth and effort."""

import functools
import itertools
import re
from collections.abc import Set
from typing import Any

import sqlglot.parser
from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from argi_actions.sql._chains import restore_columns
from argi_actions.sql._functions import kept_as_written
from argi_actions.sql._query import BadSql
from argi_actions.sql.dialects import OPERATORS, Rules

MAX_BYTES = 100_000
MAX_DEPTH = 24
TOO_DEEP = f"The SQL is nested too deeply: the limit is {MAX_DEPTH} levels. Use WITH to flatten it."

_TOO_COMPLEX = "The SQL is too complex to check. Give each JOIN its ON, and use WITH in place of nesting."
_OPENS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSES = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}
_QUERY_WORDS = {"SELECT", "WITH", "(", "VALUES", "FROM", "TABLE", "PIVOT", "UNPIVOT"}
_BEFORE_A_VALUE = {TokenType.SELECT, TokenType.COMMA, TokenType.DISTINCT}
_BEFORE_AN_ARGUMENT = {TokenType.L_PAREN, TokenType.COMMA}
_TAKES_A_LAMBDA = re.compile("transform|filter|apply|reduce|columns", re.IGNORECASE)
_OPERATOR_SIGNS = re.compile(r"[-+*/<>=~!@#%^&|?]{2,4}")
# From the one that binds least. SQLite nests one level for each operator of a chain, and has a limit.
_CHAINED = (TokenType.OR, TokenType.AND, TokenType.PLUS, TokenType.DPIPE)
_ENDS_A_CHAIN = {
    TokenType.COMMA,
    TokenType.SELECT,
    TokenType.WHEN,
    TokenType.ON,
    TokenType.WHERE,
    TokenType.HAVING,
}
_SQLITE_MAX_CHAIN = 1000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@functools.cache
def _with_limited_backtracking(parser: Any) -> Any:
    """The parser's class, with a limit on backtracking, which on some short inputs would take hours."""
    if not sqlglot.parser.__file__.endswith(".py"):
        return parser  # A compiled class may refuse a subclass, so that build has only `max_nodes`.

    class Limited(parser):  # type: ignore[misc]
        reread = 0

        def _retreat(self, index: int) -> None:
            if index != self._index:
                self.reread += abs(self._index - index)
                if self.reread > 20_000 + 10 * self._tokens_size:
                    raise BadSql(_TOO_COMPLEX)
                super()._retreat(index)

    return Limited


def check_size(text: str) -> None:
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise BadSql(f"The SQL is longer than the limit of {MAX_BYTES // 1000} kB.")


def parse(text: str, rules: Rules, functions: Set[str], *, limit_depth: bool = True) -> exp.Expr:
    """The one statement in `text`, which starts as a query does. `functions` are the app's own."""
    if _NOT_TEXT.search(text):
        raise BadSql("The SQL holds a NUL or a character that is not valid Unicode.")
    try:
        tokens = _one_statement(rules.dialect.tokenize(text), limit_depth)
    except TokenError:
        raise BadSql("The SQL cannot be read: a quote or a comment is not closed.") from None
    if rules.duckdb:
        _respell_placeholders(tokens)
    elif rules.postgres:
        tokens = _spell_out_operators(tokens, text)
    elif rules.sqlite:
        _check_chains(tokens)
    _keep_calls(tokens, kept_as_written(rules.name))
    tokens, shielded = _shield_json_arrows(tokens, rules)
    parser_class = _with_limited_backtracking(rules.dialect.parser_class)
    parser = parser_class(dialect=rules.dialect, max_nodes=10_000 + 4 * len(tokens))
    try:
        tree: exp.Expr | None = parser.parse(tokens, text)[0]
    except ParseError as error:
        raise BadSql(_syntax_error(error, rules)) from None
    if tree is None:
        raise BadSql("The SQL is empty.")
    for column in list(tree.find_all(exp.Column)) if shielded else ():
        if isinstance(column.parent, exp.Paren) and isinstance(column.parent.parent, exp.Paren):
            column.parent.parent.replace(column)
    restore_columns(tree, rules, functions)
    return tree


def _one_statement(tokens: list[Token], limit_depth: bool) -> list[Token]:
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise BadSql("The SQL is empty. Write one SELECT statement.")
    depth = 0
    for token in tokens:
        token.comments = []
        if token.token_type is TokenType.SEMICOLON:
            raise BadSql("Only one statement is allowed, and this SQL has several.")
        depth += (token.token_type in _OPENS) - (token.token_type in _CLOSES)
        if depth > MAX_DEPTH and limit_depth:
            raise BadSql(TOO_DEEP)
    if (word := tokens[0].text.upper()) not in _QUERY_WORDS:
        raise BadSql(f"Only a read-only SELECT is allowed, and this starts with {word[:40]}.")
    return tokens


def _check_chains(tokens: list[Token]) -> None:
    """Refuse at once a chain that SQLite would refuse after seconds of parsing."""
    levels = [[0] * len(_CHAINED)]
    for token in tokens:
        kind, lengths = token.token_type, levels[-1]
        if kind in _OPENS:
            levels.append([0] * len(_CHAINED))
        elif kind in _CLOSES and len(levels) > 1:
            levels.pop()
        elif kind in _ENDS_A_CHAIN:
            levels[-1] = [0] * len(_CHAINED)
        elif kind in _CHAINED:
            rank = _CHAINED.index(kind)
            lengths[rank:] = [lengths[rank] + 1, *[0] * (len(_CHAINED) - rank - 1)]
            if lengths[rank] >= _SQLITE_MAX_CHAIN:
                raise BadSql(
                    f"SQLite takes at most {_SQLITE_MAX_CHAIN:,} terms joined by {token.text.upper()}. "
                    "Use fewer, or put a list of values in IN (...)."
                )


def _spell_out_operators(tokens: list[Token], text: str) -> list[Token]:
    """sqlglot splits an operator such as `<#>` into others. It keeps `OPERATOR(<#>)` whole."""
    result = []
    end = 0
    for token in tokens:
        if token.start < end:
            continue
        signs = _OPERATOR_SIGNS.match(text, token.start)
        if signs and signs[0] in OPERATORS:
            end = signs.end()
            result += [Token(TokenType.OPERATOR, "OPERATOR"), Token(TokenType.L_PAREN, "(")]
            result += [Token(TokenType.VAR, signs[0]), Token(TokenType.R_PAREN, ")")]
        else:
            result.append(token)
    return result


def _respell_placeholders(tokens: list[Token]) -> None:
    """DuckDB's parser takes `SELECT :name` for an alias, so it gets its own `$name`."""
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        colon = token.token_type is TokenType.COLON and after.start == token.end + 1
        if colon and before.token_type in _BEFORE_A_VALUE:
            token.token_type, token.text = TokenType.PARAMETER, "$"


def _keep_calls(tokens: list[Token], names: frozenset[str]) -> None:
    """Mark calls with the comment that tells sqlglot to take a function as it stands."""
    callers = [""]
    for before, token in itertools.pairwise(tokens):
        if token.token_type is TokenType.L_PAREN:
            callers.append(before.text.lower())
        elif token.token_type is TokenType.R_PAREN and callers and callers.pop() in names:
            token.comments = [exp.SQLGLOT_ANONYMOUS]


def _shield_json_arrows(tokens: list[Token], rules: Rules) -> tuple[list[Token], bool]:
    """sqlglot takes `f(doc -> 'key')` for a lambda, which would hide the column. `((doc))` prevents that."""
    if not any(token.token_type is TokenType.ARROW for token in tokens):
        return tokens, False
    result = tokens[:1]
    callers: list[str] = []
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.token_type is TokenType.L_PAREN:
            callers.append(before.text)
        elif token.token_type is TokenType.R_PAREN and callers:
            callers.pop()
        elif after.token_type is TokenType.ARROW and before.token_type in _BEFORE_AN_ARGUMENT and callers:
            takes_lambda = not rules.duckdb or _TAKES_A_LAMBDA.search(callers[-1])
            if token.token_type is not TokenType.STRING and (rules.plain_values or not takes_lambda):
                left, right = (Token(TokenType.L_PAREN, "("), Token(TokenType.R_PAREN, ")"))
                result += [left, left, token, right, right]
                continue
        result.append(token)
    result.append(tokens[-1])
    return result, len(result) > len(tokens)


def _syntax_error(error: ParseError, rules: Rules) -> str:
    if isinstance(error.__cause__, RecursionError):
        return TOO_DEEP
    if "Maximum number of AST nodes" in str(error):
        return _TOO_COMPLEX
    detail = error.errors[0] if error.errors else {}
    near = f"{(detail.get('start_context') or '')[-30:]}{(detail.get('highlight') or '')[:40]}"
    # The rest of sqlglot's descriptions name its own classes.
    expected = re.match(r"Expect(ing|ed) [^<]{1,40}?(?= but got|$)", detail.get("description") or "")
    where = f" near {near!r} (line {detail['line']})" if near and detail.get("line") else ""
    return f"This is not valid {rules.name} SQL{where}." + (f" {expected[0]}." if expected else "")
