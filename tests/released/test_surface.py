"""Every name, argument, flag and route of the release is still there. More may be added."""

import enum
import inspect
import pkgutil

import pytest

from tests.released import fixtures, surface

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
#: Defaults that were changed on purpose, as "callable(parameter)", each with its reason.
CHANGED_DEFAULTS = {
    "OpenAIClient(api)": "It is still chat, but for tools that chat would refuse.",
}


def broken_calls(name, released, function):
    """The ways in which a call that fitted the released parameters could now fail, or mean something else."""
    today = surface.parameters(function)
    by_name, kinds = {each[0]: each for each in today}, {each[1] for each in today}
    for position, (parameter, kind, default) in enumerate(released):
        if kind.startswith("VAR_"):
            # Keywords that were passed on may be spelled out instead.
            if kind not in kinds and (kind == "VAR_POSITIONAL" or set(by_name) <= {p[0] for p in released}):
                yield f"{name} no longer takes *{parameter}"
            continue
        now = (
            today[position] if kind == "POSITIONAL_ONLY" and position < len(today) else by_name.get(parameter)
        )
        if now is None:
            if kind in POSITIONAL or "VAR_KEYWORD" not in kinds:
                yield f"{name}({parameter}) is gone"
        elif kind in POSITIONAL and (today.index(now) != position or now[1] not in (kind, POSITIONAL[1])):
            yield f"{name}({parameter}) has moved"
        elif default is not None and now[2] is None:
            yield f"{name}({parameter}) is now required"
        elif default not in (None, "...", now[2]) and f"{name}({parameter})" not in CHANGED_DEFAULTS:
            yield f"{name}({parameter}) defaults to {now[2]}, and did to {default}"
    known = {each[0] for each in released}
    for parameter, kind, default in today:
        if parameter not in known and default is None and kind not in ("VAR_POSITIONAL", "VAR_KEYWORD"):
            passed_on = kind == "POSITIONAL_ONLY" or any(each[1].startswith("VAR_") for each in released)
            if not passed_on:
                yield f"{name}({parameter}) is new, and required"


def breaks(path, released):
    module, _, name = path.rpartition(".")
    try:
        thing = pkgutil.resolve_name(f"{module}:{name}" if released else path)
    except (ImportError, AttributeError):
        yield f"{path} is gone"
        return
    if "parameters" in released:
        yield from broken_calls(name, released["parameters"], thing)
    if "attributes" not in released:
        return
    bases, attributes = {base.__name__ for base in inspect.getmro(thing)}, surface.attributes(thing)
    yield from (f"{name} no longer extends {base}" for base in released["bases"] if base not in bases)
    yield from (f"{name}.{each} is gone" for each in released["attributes"] if each not in attributes)
    for method, parameters in released["methods"].items():
        if method in attributes:
            yield from broken_calls(f"{name}.{method}", parameters, getattr(thing, method))
    if (
        issubclass(thing, enum.Enum)
        and not released["values"].items() <= {m.name: m.value for m in thing}.items()
    ):
        yield f"{name} has other values"


def test_every_name_and_import_path_takes_the_calls_that_it_took():
    found = {each for pair in fixtures.read("names").items() for each in breaks(*pair)}
    assert not found, "\n".join(sorted(found))


@pytest.mark.parametrize(
    ("today", "found"),
    [
        (lambda a, b=1, more=None, *, c=2, d=3: None, []),
        (lambda a, b=1: None, ["f(c) is gone"]),
        (lambda a, *, b=1, c=2: None, ["f(b) has moved"]),
        (lambda a, b, *, c=5: None, ["f(b) is now required", "f(c) defaults to 5, and did to 2"]),
        (lambda a, b=1, *, c=2, d: None, ["f(d) is new, and required"]),
    ],
)
def test_a_changed_signature_would_be_noticed(today, found):
    assert list(broken_calls("f", surface.parameters(lambda a, b=1, *, c=2: None), today)) == found


@pytest.mark.parametrize(
    ("command", "released"), fixtures.read("commands").items(), ids=lambda x: str(x)[:16]
)
def test_every_command_has_its_arguments_and_flags(command, released):
    today = surface.command_help(command)
    assert set(released["commands"] + released["flags"]) - set(today["commands"] + today["flags"]) == set()
    before, now = ([word.strip("{}[].") for word in each["arguments"]] for each in (released, today))
    assert now[: len(before)] == before


def test_every_route_of_the_studio_answers_with_the_keys_that_it_had():
    today = surface.studio_replies()
    for route, released in fixtures.read("routes").items():
        assert (route, today[route]["status"]) == (route, released["status"])
        # The keys of prompt_tokens name the parts that one prompt happened to have.
        gone = {
            key for key in set(released["keys"]) - set(today[route]["keys"]) if ".prompt_tokens." not in key
        }
        assert (route, gone) == (route, set())
