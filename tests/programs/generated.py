"""Random well-typed programs of the subset, and what CPython makes of them."""

import ast
import random
import re
from decimal import Decimal

ROWS = [
    {"id": 3, "name": "Desk Lamp", "price": Decimal("39.90"), "open": True, "tags": ["a", "lamp"]},
    {"id": 1, "name": " kettle ", "price": Decimal("0.10"), "open": False, "tags": []},
    {"id": 2, "name": "Straße, 7", "price": Decimal("0.20"), "open": True, "tags": ["b", "a", "a"]},
    {"id": 3, "name": "rug", "price": Decimal("39.90"), "open": False, "tags": ["Z"]},
]

# For each type, its forms. <int> is another expression. Inside <int x:row>, x is a variable of that type.
FORMS = {
    "int": [
        "(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> // <int>)", "(<int> % <int>)", "(-<int>)",
        "len(<text>)", "len(<rows>)", "len(<table>)", "sum(<ints>)", "min(<ints>)", "max(<int>, <int>)",
        "max(<ints>, default=<int>)", "<ints>[<int>]", "<row>.id", "<row>['id']", "round(<money>)", "(<int> or <int>)",
        "(<int> and <int>)", "(<int> if <bool> else <int>)", "<table>.get(<text>, <int>)", "<table>['a']",
        "sum(<int x:row> for x in <rows> if <bool x:row>)", "min(<ints>, key=lambda x: <int x:int>)",
        "abs(<int>)", "int(<money>)", "<text>.find(<text>)", "<ints>.index(<int>)",
        "<ints>.count(<int>)", "(<int> ** 2)",
    ],
    "money": [
        "(<money> + <money>)", "(<money> - <int>)", "(<money> * <int>)", "(<money> / 4)", "(-<money>)",
        "round(<money>, 1)", "<row>.price", "min(<money>, <money>)", "(<money> if <bool> else <money>)",
        "(0.00 + sum(x.price for x in <rows>))",
    ],
    "text": [
        "(<text> + <text>)", "<text>.lower()", "<text>.upper()", "<text>.strip()", "<text>.replace(<text>, <text>)",
        "<text>.join(<texts>)", "<text>[<int>]", "<text>[<int>:<int>]", "<row>.name", "max(<texts>)",
        "(<text> or <text>)", "(<text> if <bool> else <text>)", "<texts>[<int>]", 'f"{<plain int>:>4}|{<plain text>}"',
        'f"{<plain money>:,.2f}"', 'f"{<plain int>:03d}{<plain text>:<6}"', "str(<int>)", "str(<texts>)",
        "(<text> * 2)", "<text>.title()", "<text>.removeprefix(<text>)", "<text>[::<int>]",
    ],
    "bool": [
        "(<int> < <int>)", "(<int> <= <int> < <int>)", "(<money> >= <money>)", "(<money> == <int>)",
        "(<text> == <text>)", "(<text> > <text>)", "(<ints> != <ints>)", "(<ints> < <ints>)", "(<row> == <row>)",
        "(<text> in <text>)", "(<int> not in <ints>)", "(<text> in <table>)", "(<row> in <rows>)", "(not <ints>)",
        "(not <text>)", "(<bool> and <bool>)", "(<bool> or <bool>)", "<text>.startswith(<text>)", "<row>.open",
        "<text>.endswith(<text>)", "any(<bool x:int> for x in <ints>)", "all(<bool x:row> for x in <rows>)",
        "(<table>.get(<text>) is None)",
    ],
    "ints": [
        "[<int>, <int>]", "(<ints> + <ints>)", "sorted(<ints>)", "sorted(<ints>, reverse=<bool>)", "<ints>[<int>:]",
        "[<int x:int> for x in <ints> if <bool x:int>]", "[<int x:row> for x in <rows>]", "(<ints> or <ints>)",
        "[<int x:int y:int> for x in <ints> for y in <ints x:int>]", "sorted(<table>.values())",
        "[<int x:text y:int> for x, y in <table>.items()]", "list(range(<int> % 5))", "(<ints> * 2)",
        "[x * y for x, y in zip(<ints>, <ints>)]", "[<int x:int y:text> for x, y in enumerate(<texts>, <int>)]",
    ],
    "texts": [
        "[<text>, <text>]", "<text>.split()", "<text>.split(',')", "<row>.tags", "sorted(<texts>)",
        "[<text x:text> for x in <texts> if <bool x:text>]", "sorted(<table>.keys())", "[x for x in <table>]",
        "sorted(<texts>, key=lambda x: <int x:text>)",
    ],
    "table": [
        "{<text>: <int>, <text>: <int>}", "{**<table>, <text>: <int>}", "{x.name: <int x:row> for x in <rows>}",
    ],
    "row": [
        "<rows>[<int>]", "min(<rows>, key=lambda x: <money x:row>)",
        "max(<rows>, key=lambda x: (<bool x:row>, <int x:row>))",
    ],
    "rows": [
        "[x for x in <rows> if <bool x:row>]", "(<rows> + <rows>)", "<rows>[:<int>]",
        "sorted(<rows>, key=lambda x: <money x:row>, reverse=<bool>)",
    ],
}  # fmt: skip
LEAVES = {
    "int": ["0", "1", "1", "2", "3", "(-1)", "(-2)", "7"],
    "money": ["0.1", "0.2", "2.5", "19.99", "0.125"],
    "text": ["''", "'a'", "'lamp'", "' A b '", "'a,b'", "'ß'"],
    "bool": ["True", "False"],
    "ints": ["[3, 1, 2]", "[0, 0]", "[5]", "[]"],
    "texts": ["['b', 'a']", "['', 'Z']"],
    "table": ["{'a': 1, 'lamp': 2}", "{'a': 0}"],
    "row": ["rows[0]", "rows[1]", "rows[-1]"],
    "rows": ["rows"],
}
_HOLE = re.compile(r"<(plain )?([a-z]+)((?: [xy]:[a-z]+)*)>")


def expression(draw, kind, names, depth):
    if depth == 0 or draw.random() < 0.15:
        known = [name for name, its_kind in names.items() if its_kind == kind]
        return draw.choice(known if known and draw.random() < 0.7 else LEAVES[kind])

    def filled(hole):
        bound = dict(pair.split(":") for pair in hole[3].split())
        # Before Python 3.12, an f-string cannot hold another with the same quotes.
        return expression(draw, hole[2], {**names, **bound}, 0 if hole[1] else depth - 1)

    return _HOLE.sub(filled, draw.choice(FORMS[kind]))


def block(draw, names, depth):
    """Lines that assign, branch, loop and call `keep`."""
    names, lines = dict(names), []
    for _ in range(draw.randint(1, 3)):
        kind, choice = draw.choice(list(FORMS)), draw.random()
        if depth and choice < 0.2:
            lines += [f"if {expression(draw, kind, names, 2)}:", *indented(block(draw, names, depth - 1))]
            lines += ["else:", *indented(block(draw, names, depth - 1))]
        elif depth and choice < 0.35:
            item, kind = f"each{depth}", draw.choice(["int", "text", "row"])
            lines += [f"for {item} in {expression(draw, kind + 's', names, 1)}[:3]:"]
            lines += indented(block(draw, {**names, item: kind}, depth - 1))
        elif choice < 0.5 and kind in ("int", "money", "text") and f"{kind}1" in names:
            lines += [f"{kind}1 += {expression(draw, kind, names, 2)}", f"keep(values=[{kind}1])"]
        else:
            name = f"{kind}{draw.randint(1, 2)}"
            lines += [f"{name} = {expression(draw, kind, names, 3)}", f"keep(values=[{name}])"]
            names[name] = kind
    return lines


def indented(lines):
    return [f"    {line}" for line in lines]


def program(seed):
    return "\n".join(["rows = read_rows()", *block(random.Random(seed), {}, 2)])


class Row(dict):
    __getattr__ = dict.__getitem__


class _ExactNumbers(ast.NodeTransformer):
    """The one intended difference from Python: 0.1 is a decimal, and not a float."""

    def visit_Constant(self, node):
        return ast.parse(f"Decimal('{node.value}')").body[0].value if isinstance(node.value, float) else node


def kept_by_cpython(source):
    """The values that the program gives to `keep`, or None if it raises."""
    kept = []
    names = {
        "Decimal": Decimal,
        "read_rows": lambda: [*map(Row, ROWS)],
        "keep": lambda values: kept.append(values),
    }
    try:
        exec(ast.unparse(_ExactNumbers().visit(ast.parse(source))), names)
    except (ArithmeticError, LookupError, ValueError):
        return None
    return kept
