"""Tells mkdocstrings what it cannot read from the source alone."""

import re
from pathlib import Path

import griffe

HERE = Path(__file__).parent
#: The public modules, as the pages name them. A name that several export is shown under the first.
MODULES = sorted(
    (name for page in HERE.glob("*.md") for name in re.findall(r"^::: (\S+)", page.read_text("utf-8"), re.M)),
    key=lambda name: (name.count("."), name),
)
#: Methods that only the library's own layers call.
INTERNAL = {"check_together", "dump_result", "load_result", "result_problems",
    "inexact_parts", "shown_args", "unstorable_result",
    "lacks", "typed", "look", "start", "command", "advance", "policy",
    "context_gives", "safe_to_repeat", "parameter", "renamed", "refused", "failed"}  # fmt: skip
#: Classes whose constructors are not for users.
MADE_BY_THE_LIBRARY = {"Tool", "McpTools", "Team"}
#: The names that a first program needs. They open their page.
FIRST = ["action", "Planner", "Plan", "PlanExecutor", "ExecutionResult"]


class PublicApi(griffe.Extension):
    def on_class_members(self, *, cls, **_):
        for name, member in list(cls.members.items()):
            if member.is_attribute and str(member.value).startswith("sync_form("):
                merge_twins(cls, name)
            elif is_hidden(member):
                cls.del_member(name)

    def on_package(self, *, pkg, loader, **_):
        if pkg.name != "argi_actions":
            return
        # An install maps this folder into the package, and a checkout does not.
        folder = HERE.parents[2] / "conversation"
        loader._load_submodule(pkg, ("conversation",), folder / "__init__.py")
        loader._load_submodules(pkg["conversation"])
        spell_out_options(pkg["tools._action.action"], pkg["tools._action.OptionArguments"])
        shared_options = pkg["execution.Executor"].docstring.value.partition("Args:")
        pkg["execution.PlanExecutor"].docstring.value += "\n\n" + "".join(shared_options[1:])
        show_each_name_once(pkg.modules_collection)


def is_hidden(member):
    if member.name == "__init__":
        return member.parent.name in MADE_BY_THE_LIBRARY
    if member.is_function or "property" in member.labels:
        return member.name in INTERNAL or (member.is_special and member.name != "__call__")
    is_set_by_init = member.labels == {"instance-attribute"} and member.value is not None
    return member.is_special or (is_set_by_init and not member.docstring and not member.annotation)


def merge_twins(cls, name):
    """Show an async method and its plain form as one entry. A method that subclasses write keeps its own."""
    method = cls.members.pop(f"a{name}")
    if "abstractmethod" in method.labels:
        method.docstring.value += f"\n\nWrite it with `async def`. Callers also get a plain form, `{name}`."
        cls.del_member(name)
        cls.set_member(method.name, method)
        return
    method.name, method.labels = name, method.labels - {"async"}
    text = method.docstring.value if method.docstring else ""
    method.docstring = griffe.Docstring(f"{text}\n\nThe async form is `a{name}`.", parent=method)
    cls.set_member(name, method)


def spell_out_options(function, options):
    """Show each key of a TypedDict as a keyword of its own, in place of `**options`."""
    kind = griffe.ParameterKind.keyword_only
    keywords = [
        griffe.Parameter(name, annotation=key.annotation, kind=kind, default="...")
        for name, key in options.attributes.items()
    ]
    function.parameters = griffe.Parameters(*list(function.parameters)[:-1], *keywords)
    function.overloads = None


def show_each_name_once(modules):
    shown = set()
    for module in (modules[name] for name in MODULES):
        names = dict.fromkeys(
            [*(name for name in FIRST if name in module.exports), *map(str, module.exports)]
        )
        paths = {name: module[name].canonical_path for name in names}
        module.exports = [name for name, path in paths.items() if path not in shown]
        shown.update(paths.values())
