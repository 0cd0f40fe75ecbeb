"""A program is untrusted input: it means what Python means, is bounded, and can touch nothing."""

import builtins
import json
import random
import re
import subprocess
import sys
from decimal import Decimal, InvalidOperation

import pytest

from tests.docs import ROOT
from tests.programs.generated import kept_by_cpython, program
from tests.programs.sandbox import SECRET, App, Row


@pytest.fixture
def app():
    app = App()
    yield app
    assert app.written == []


def same(ours, theirs):
    """A plan holds JSON, in which a decimal is a number or its text."""
    if isinstance(theirs, Decimal):
        try:
            return Decimal(str(ours)) == theirs
        except InvalidOperation:
            return False
    if isinstance(theirs, list):
        return isinstance(ours, list | tuple) and len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(theirs, dict):
        return list(ours) == list(theirs) and all(same(ours[key], theirs[key]) for key in theirs)
    return type(ours) is type(theirs) and ours == theirs


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_a_program_gives_the_values_that_cpython_gives(app, first_seed):
    values_compared = 0
    for seed in range(first_seed, first_seed + 100):
        source = program(seed)
        expected, plan = kept_by_cpython(source), app.plan(source)
        report = f"seed {seed}:\n{source}\n{plan.errors}"
        if not expected:
            assert not plan.calls and plan.no_action == (expected == []), report
            continue
        assert plan.status == "READY", report
        assert same([step.args["values"] for step in plan.calls], expected), report
        values_compared += len(expected)
    assert values_compared > 100


def test_look_ups_inside_branches_and_loops_change_no_value(app):
    compared = 0
    for seed in range(400, 500):
        expected = kept_by_cpython(program(seed))
        body = re.sub(r"keep\(values=(.*)\)", r"seen = seen + [echo(value=\1)]", program(seed))
        plan = app.plan(f"seen = []\n{body}\nkeep(values=seen)")
        if expected:
            assert plan.status == "READY" and same(plan.calls[0].args["values"], expected), body
            compared += 1
        elif expected is None:
            assert not plan.calls, body
    assert compared > 40


def doubled(start, step, times=60):
    return "\n".join([f"x = {start}", *[f"x = {step}"] * times])


TEN = "t = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n"
THOUSAND = f"{TEN}k = [a for a in t for b in t for c in t]\n"
LONG_TEXT = doubled("'ab'", "x + x", 12) + "\n"
# Small in memory, and vast to anything that walks it.
SHARED = doubled("[1]", "[x, x]", 45) + "\n"
EXCESSES = {
    "power": "x = 9 ** 9 ** 9 ** 9",
    "decimal power": "x = 1.5 ** 999999999",
    "many roots": "b = float('1.' + '7' * 190)\nx = len([b ** b for n in range(30000)])",
    "keys that hash alike": "x = len({n * (2 ** 61 - 1): 1 for n in range(20000)})",
    "long argument": "x = list(range(100000))",
    "chain of look-ups": "x = 0\nfor n in range(490):\n    x = echo(value=x + 1)",
    "shift": "x = 1 << 99999999999",
    "squared integer": doubled("99", "x * x"),
    "squared decimal": doubled("9.9", "x * x"),
    "long literal": f"x = {'9' * 9000}",
    "huge exponent": "x = round(echo(value=1e308) * 1e308 * 1e308 * 1e308 * 1e308)",
    "rounded far right": "x = round(1.5, 999999999)",
    "repeated text": "x = 'a' * 99999999999",
    "text repeated from the left": "x = 99999999999 * 'a'",
    "repeated list": "x = [0] * 99999999999",
    "doubled text": doubled("'ab'", "x + x"),
    "doubled f-string": doubled("'ab'", "f'{x}{x}'"),
    "doubled list": doubled("[1]", "x + x"),
    "replace": f"{LONG_TEXT}x = x.replace('', x).replace('a', x)",
    "join": f"{LONG_TEXT}x = x.join([x.join(x.split('a')) for c in x.split('a')])",
    "shared lists as an argument": SHARED,
    "shared lists in text": f"{SHARED}x = f'{{x}}'",
    "shared lists compared": f"{SHARED}y = x\n{SHARED}x = x == y",
    "shared lists sorted": f"{SHARED}y = x\n{SHARED}x = sorted([x, y])",
    "shared lists in a look-up": f"{SHARED}x = echo(value=x)",
    "shared lists as choices": f"{SHARED}x = one([x, [x]])",
    "shared mappings": doubled("{'a': 1}", "{'a': x, 'b': x}", 45),
    "format width": "x = f'{1:99999999999}'",
    "format width in other digits": "x = f'{1:٩٩٩٩٩٩٩٩٩٩}'",
    "format precision": "x = f'{1.5:.999999999f}'",
    "computed format width": "w = 99999 * 99999\nx = f'{1:{w}}'",
    "percent format": "x = '%9999999999d' % 1",
    "format method": "x = '{:9999999999}'.format(1)",
    "padding": "x = 'a'.zfill(9999999999)",
    "range": "x = [n for n in range(99999999999)]",
    "nested brackets": f"x = {'[' * 3000}{']' * 3000}",
    "nested signs": f"x = {'-' * 9000}1",
    "long sum": f"x = 1{'+1' * 4500}",
    "long chain": f"x = 'a'{'[0]' * 3000}",
    "nested by a loop": f"{THOUSAND}x = []\nfor a in k + k:\n    x = [x]",
    "nested comprehensions": f"{THOUSAND}x = [1 for a in k for b in k for c in k if False]",
    "nested loops": f"{THOUSAND}for a in k:\n  for b in k:\n    for c in k:\n      x = 1",
    "nested keys": f"{THOUSAND}x = max(k, key=lambda a: max(k, key=lambda b: max(k, key=lambda c: c)))",
    "work inside a function": f"{THOUSAND}x = [sum(sorted(k + k)) for a in k for b in k]",
    "work inside a comparison": f"{THOUSAND}x = [-1 in k for a in k for b in k]",
    "summed lists": f"{THOUSAND}x = sum([sum([k for a in k], []) for b in k], [])",
    "many look-ups": f"{THOUSAND}x = [echo(value=n) for n in [{', '.join(map(str, range(1500)))}]]",
    "many writes": f"{THOUSAND}for a in k:\n  for b in k:\n    x = keep(values=[a, b])",
    "long program": "x = 1\n" * 500_000,
}


@pytest.fixture(scope="module")
def capped():
    """The errors of each excess, from one process whose memory and CPU time the kernel caps."""
    if sys.platform != "linux":
        pytest.skip("The caps are set through Linux's own interfaces.")
    sources = json.dumps({name: f"{source}\nkeep(values=[x])" for name, source in EXCESSES.items()})
    command = [sys.executable, "-m", "tests.programs.sandbox"]
    child = subprocess.run(command, input=sources, capture_output=True, text=True, cwd=ROOT)
    return {name: errors for name, errors, _ in map(json.loads, child.stdout.splitlines())}, child


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_refused_within_the_caps(capped, name):
    errors, child = capped
    assert name in errors, f"The process ended with {child.returncode}: {child.stderr[-1000:]}"
    assert errors[name]
    assert not any(code == "no_action" or "MemoryError" in message for code, message in errors[name])


def test_the_parts_of_the_excesses_are_allowed(app):
    for start in (THOUSAND + "x = len(k)", LONG_TEXT + "x = len(x)", doubled("[1]", "[x, x]", 3)):
        assert app.plan(f"{start}\nkeep(values=[x])").status == "READY"


HOLDERS = [
    "'a'",
    "1",
    "1.5",
    "[1]",
    "{'a': 1}",
    "read_rows()[0]",
    "echo(value='a')",
    "keep(values=[1])",
    "keep",
]
ATTRIBUTES = [
    *("__class__", "__dict__", "__globals__", "__init__", "_secret", "＿＿class＿＿", "_＿class__"),
    *("reveal", "hidden", "model_config", "model_dump", "format", "format_map", "encode", "gi_frame", "mro"),
    *("value", "origins", "real", "as_tuple", "append", "pop", "update", "lower"),
]


@pytest.mark.parametrize("holder", HOLDERS)
def test_no_attribute_of_a_python_object_can_be_reached(app, holder):
    assert hasattr(Row, "reveal") and hasattr(Row, "hidden")
    for name in ATTRIBUTES:
        for use in (f"x.{name}", f"x['{name}']", f"f'{{x.{name}}}'", f"x.{name}('{{0.__class__}}')"):
            plan = app.plan(f"x = {holder}\nkeep(values=[{use}])")
            assert plan.status == "ERROR" and not plan.no_action, (holder, use)
            assert SECRET not in plan.to_json()


def test_no_builtin_is_a_value(app):
    for name in set(dir(builtins)) - {"True", "False", "None"}:
        for use in (name, f"f'{{{name}}}'"):
            assert app.plan(f"keep(values=[{use}])").status == "ERROR", use


@pytest.mark.parametrize(
    "use",
    [
        "eval('1')", "exec('1')", "open('x')", "getattr('a', 'lower')", "type(1)", "vars()", "globals()", "dir()",
        "__import__('os')", "(lambda: 1)", "(lambda: 1)()", "f'{(lambda: 1)}'", "sorted(['1'], key=eval)", "b'a'",
        "...", "1j", "(yield)", "(await read_rows())", "(x for x in [1]).gi_frame",
    ],
)  # fmt: skip
def test_what_is_outside_the_subset_is_refused_by_line(app, use):
    plan = app.plan(f"a = 1\nkeep(values=[{use}])")
    assert plan.status == "ERROR"
    assert "line 2" in plan.errors[0].message.lower()


def test_a_value_as_text_shows_no_python_object(app):
    for value in (
        "read_rows()",
        "read_rows()[0].price",
        "(x for x in [1])",
        "{'a': 1}.items()",
        "keep(values=[1])",
    ):
        for use in ("f'{v}'", "f'{v!r}'", "f'{[v]}'", "str(v)", "str([v])", "v + 1", "v[v]"):
            text = app.plan(f"v = {value}\nkeep(values=[{use}])").to_json()
            assert not any(sign in text for sign in (" at 0x", "argi_actions.", "<class", SECRET)), text


PLACES = [
    "{}", "[{}]", "attempt({})", "echo(value={})", "one([{}])", "pick([{}, 1], 'any')", "len([{}])", "{}.name",
    "[{} for r in read_rows()]", "[r for r in read_rows() if {}]", "[r for r in {}.tags]", "(1 if {} else 2)",
    "sorted([2, 1], key=lambda n: {})", "any({} for n in [1])", "(0 or {})", "({} == 1)", "say({})", "ask({})",
    "keep(values=[{}])", "echo(**{{'value': {}}})",
]  # fmt: skip


@pytest.mark.parametrize("call", ["keep(values=[1])", "read_payroll()"])
def test_no_write_and_no_call_that_needs_approval_is_made_while_planning(app, call):
    draw, planned = random.Random(17), 0
    for _ in range(200):
        source = call
        for place in draw.choices(PLACES, k=draw.randint(1, 3)):
            source = place.format(source)
        planned += (
            app.plan(draw.choice(["{}", "x = {}", "if {}:\n    keep(values=[2])"]).format(source)).status
            == "READY"
        )
        assert app.written == [], source
    assert planned >= 10
