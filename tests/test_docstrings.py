"""Every public function, class and method has a docstring, which names each of its options."""

import enum
import importlib
import inspect
import re

import pytest

from docs.reference.api.extension import INTERNAL, MADE_BY_THE_LIBRARY, MODULES


def own_docstring(kind):
    """A class's docstring, unless it is inherited or `dataclass` wrote it."""
    text = vars(kind).get("__doc__") or ""
    return "" if text.startswith(f"{kind.__name__}(") else text


def own_bases(kind):
    return [
        base for base in kind.__mro__ if base.__module__.partition(".")[0] == "argi_actions" or base is kind
    ]


def class_text(kind):
    """The docstrings of a class and of its bases, and those of their constructors and fields."""
    texts = []
    for base in own_bases(kind):
        texts += [own_docstring(base), getattr(vars(base).get("__init__"), "__doc__", "")]
        if "__dataclass_fields__" in vars(base):
            described = re.findall(r'#:.*\n +(\w+):|\n +(\w+):.*\n +"""', inspect.getsource(base))
            texts += [f"`{above or below}`" for above, below in described]
    return "\n".join(filter(None, texts))


def unnamed_options(function, text):
    """An option is a parameter with a default. It is named in backticks, or starts a line under "Args:"."""
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`|^ *\w+:", text, re.MULTILINE))))
    parameters = inspect.signature(function).parameters.values()
    options = [each.name for each in parameters if each.default is not each.empty]
    return [name for name in options if name not in named and not name.startswith("_")]


def function_gaps(name, function, shared=""):
    if not (text := inspect.getdoc(function)):
        yield f"{name} has no docstring"
    if unnamed := unnamed_options(function, f"{text or ''}\n{shared}"):
        yield f"{name} does not name {', '.join(unnamed)}"


def class_gaps(name, kind):
    text = class_text(kind)
    if not own_docstring(kind):
        yield f"{name} has no docstring"
    built_by_users = name not in MADE_BY_THE_LIBRARY and not issubclass(kind, enum.Enum)
    if built_by_users and "__init__" in vars(kind) and (unnamed := unnamed_options(kind, text)):
        yield f"{name} does not name {', '.join(unnamed)}"
    members = {each for base in own_bases(kind) for each in vars(base) if not each.startswith(("_", "test_"))}
    for member in sorted(members - INTERNAL):
        # A sync form shares the docstring of its async twin. An option that many methods take may be
        # described once, by their class.
        if (
            f"a{member}" not in members
            and inspect.isroutine(method := getattr(kind, member))
            and callable(method)
        ):
            yield from function_gaps(f"{name}.{member}", method, text)


def gaps(name, thing):
    if inspect.isclass(thing):
        return list(class_gaps(name, thing))
    return list(function_gaps(name, thing)) if inspect.isfunction(thing) else []


@pytest.mark.parametrize("module_name", MODULES)
def test_every_public_name_says_what_its_options_do(module_name):
    module = importlib.import_module(module_name)
    found = [gap for name in module.__all__ for gap in gaps(name, getattr(module, name))]
    assert not found, "\n".join(found)


def test_a_gap_would_be_noticed():
    class Oven:
        """Bakes for some minutes, at `heat`."""

        def __init__(self, heat=200, minutes=5): ...

        def bake(self, dish, heat=None, fan=False, rack=1):
            """Bake a dish.

            Args:
                fan: Whether the fan turns.
            """

        def clean(self): ...

    assert gaps("Oven", Oven) == [
        "Oven does not name minutes",
        "Oven.bake does not name rack",
        "Oven.clean has no docstring",
    ]
