"""The syntax tree of an argument.

`parse` reads an argument's JSON, and `unparse` writes it. A tree is a node, or a list or dict of trees. While
it is being bound, a tree also holds plain values in place of its constants, so that a parameter can check it.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from itertools import chain
from typing import TypeAlias

from argi_actions._text import quoted
from argi_actions.plans._forms import REFERENCES, Unresolvable, escape, form_of, locate
from argi_actions.plans._frozen import thaw
from argi_actions.tools._coerce import Hole, Path
from argi_actions.tools._schema import Schema

Tree: TypeAlias = object
#: Returned to `rewrite` to leave a node out.
OMIT = object()


class Source(StrEnum):
    """Where an argument's value came from."""

    USER = "user"
    DEFAULT = "default"
    RESULT = "result"
    INFERRED = "inferred"
    #: From a result that outsiders can write.
    UNTRUSTED = "untrusted"
    #: Not in the user's words, and written by a model that had their attached files to read.
    FILE = "file"


#: The sources of the values that rest on the model's word alone.
GUESSED = (Source.INFERRED, Source.FILE)


class Invented(IntEnum):
    """Whether the model made up a value: in the plan being bound (`NOW`), or in one that it revises (`BEFORE`)."""

    NO = 0
    BEFORE = 1
    NOW = 2


@dataclass(slots=True)
class Constant:
    """Plain data, of any depth."""

    data: object
    origin: Source


@dataclass(frozen=True, slots=True, eq=False)
class Ask(Hole):
    """A value that the user must give."""

    question: str


@dataclass(frozen=True, slots=True, eq=False)
class Join(Hole):
    """Text made from parts."""

    parts: list[Tree]


@dataclass(frozen=True, slots=True, eq=False)
class Reference(Hole):
    """A step's result, a shown result or the `for_each` item, as `form` says. `keys` lead to a part of it."""

    #: The id of the step or the result.
    name: str
    keys: Path
    origin: Source
    #: The JSON as it was written, which a stored plan keeps.
    written: Mapping[str, object]
    #: Why the path could not be read, if it could not.
    fault: str | None = None
    #: The type of the value, and whether it comes from an invented or untrusted one. Binding fills these in.
    schema: Schema = field(default_factory=dict)
    invented: Invented = Invented.NO
    untrusted: bool = False

    @property
    def path(self) -> str:
        return ".".join(map(str, self.keys))


def parse(value: object, origin: Source = Source.INFERRED) -> Tree:
    """The tree of an argument's JSON, whose own data came from `origin`. It never raises."""
    if not isinstance(value, (dict, list)):
        return Constant(value, origin)
    if isinstance(value, list):
        items = [parse(member, origin) for member in value]
        constants = [item.data for item in items if isinstance(item, Constant)]
        return Constant(constants, origin) if len(constants) == len(items) else items
    form = form_of(value)
    if form in REFERENCES:
        keeps_origin = form == "from_item" or origin is Source.UNTRUSTED
        return _reference(form, value, origin if keeps_origin else Source.RESULT)
    if form == "join":
        return Join(form, [parse(part, origin) for part in value[form]])
    if form:
        return Ask(form, value[form]) if form == "ask" else Constant(value[form], origin)
    fields = {key: parse(member, origin) for key, member in value.items()}
    plain = {key: member.data for key, member in fields.items() if isinstance(member, Constant)}
    return Constant(plain, origin) if len(plain) == len(fields) else fields


def _reference(form: str, written: Mapping[str, object], origin: Source) -> Reference:
    """The paths "a.0.b", "a[0].b" and ["a", 0, "b"] are the same."""
    if form == "from_step" and type(written[form]) is int:
        written = {**written, form: str(written[form])}
    path = written.get("from_item") or written.get("path")
    if isinstance(path, str):
        path = [key for key in path.replace("[", ".").replace("]", "").split(".") if key]
    keys = () if path is None else tuple(path) if isinstance(path, list) else (path,)
    if all(type(key) in (str, int) for key in keys):
        return Reference(form, str(written[form]), keys, origin, written)
    fault = f'the path {quoted(path)} must be text such as "0.id", or a list of keys'
    return Reference(form, str(written[form]), (), origin, written, fault)


def unparse(tree: Tree, questions: Mapping[Path, str] | None = None, path: Path = ()) -> object:
    """The JSON of a tree, with an `ask` at each path in `questions`."""
    if questions and path in questions:
        return {"ask": str(questions[path])}
    if isinstance(tree, Constant):
        return escape(tree.data)
    if isinstance(tree, list):
        return [unparse(member, questions, (*path, at)) for at, member in enumerate(tree)]
    if isinstance(tree, dict):
        if form_of(tree):
            if holes(tree):
                raise Unresolvable("an object that looks like a reference cannot hold one")
            return {"literal": rewrite(tree, unwrapped)}
        absent = [at[-1] for at in questions or () if at[:-1] == path and at[-1] not in tree]
        return {key: unparse(tree.get(key), questions, (*path, key)) for key in (*tree, *absent)}
    if isinstance(tree, Join):
        return {"join": unparse(tree.parts, questions, (*path, "join"))}
    if isinstance(tree, (Ask, Reference)):
        return dict(tree.written) if isinstance(tree, Reference) else {"ask": tree.question}
    return tree


def walk(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    """Each part of a tree with its path, outer parts first."""
    yield path, tree
    if isinstance(tree, (dict, list)):
        for key, member in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from walk(member, (*path, key))
    elif isinstance(tree, Join):
        yield from walk(tree.parts, (*path, "join"))


def leaves(tree: Tree, path: Path = ()) -> list[tuple[Path, Tree]]:
    """The parts that hold no others."""
    if not isinstance(tree, (dict, list, Join)):
        return [(path, tree)]
    return [found for found in walk(tree, path) if not isinstance(found[1], (dict, list, Join))]


def holes(tree: Tree) -> list[Ask | Reference]:
    """The parts whose values are not known yet."""
    if isinstance(tree, (Ask, Reference)):
        return [tree]
    if isinstance(tree, (dict, list)):
        return [*chain.from_iterable(map(holes, tree.values() if isinstance(tree, dict) else tree))]
    return holes(tree.parts) if isinstance(tree, Join) else []


def has_form(tree: Tree, form: str) -> bool:
    return any(hole.form == form for hole in holes(tree))


def steps_used(tree: Tree) -> list[str]:
    return list({h.name: None for h in holes(tree) if isinstance(h, Reference) and h.form == "from_step"})


_BY_TRUST = (Source.UNTRUSTED, Source.FILE, Source.INFERRED, Source.RESULT, Source.USER, Source.DEFAULT)


def least_trusted(sources: set[Source]) -> Source | None:
    return next(filter(sources.__contains__, _BY_TRUST), None)


def origin_of(tree: Tree) -> Source:
    """A value is only as trustworthy as its least trusted part."""
    origins = {leaf.origin for _, leaf in leaves(tree) if isinstance(leaf, (Constant, Reference))}
    return least_trusted(origins) or Source.INFERRED


def rewrite(tree: Tree, change: Callable[[Tree, Path], Tree], path: Path = ()) -> Tree:
    """A copy with each leaf, and then each join, passed through `change`. A join that loses a part is left out."""
    if isinstance(tree, Constant):
        return change(tree, path)
    if isinstance(tree, list):
        items = (rewrite(member, change, (*path, at)) for at, member in enumerate(tree))
        return [item for item in items if item is not OMIT]
    if isinstance(tree, dict):
        fields = ((key, rewrite(member, change, (*path, key))) for key, member in tree.items())
        return {key: member for key, member in fields if member is not OMIT}
    if isinstance(tree, Join):
        parts = [rewrite(part, change, (*path, "join", at)) for at, part in enumerate(tree.parts)]
        return OMIT if OMIT in parts else change(dataclasses.replace(tree, parts=parts), path)
    return change(tree, path)


def unwrapped(node: Tree, _: Path = ()) -> Tree:
    return thaw(node.data) if isinstance(node, Constant) else node


def joined(parts: list[Tree]) -> str:
    if any(part is None or isinstance(part, dict | list) for part in parts):
        raise Unresolvable("join takes only text, numbers and true or false.")
    return "".join(part if isinstance(part, str) else quoted(part, None) for part in parts)


def evaluate(tree: Tree, result_of: Callable[[str], object], item: object = None) -> object:
    """The plain data that a bound tree stands for. Raises `Unresolvable`."""

    def value_of(node: Tree, _: Path) -> object:
        if not isinstance(node, Hole):
            return unwrapped(node)
        if isinstance(node, Join):
            return joined(node.parts)
        if not isinstance(node, Reference) or node.fault or node.form == "from_result":
            raise Unresolvable("A value is still missing.")
        if node.form == "from_item":
            return locate(item, node.keys, "The item")[0]
        return locate(result_of(node.name), node.keys, f"The result of {node.name}")[0]

    return rewrite(tree, value_of)


def render(tree: Tree) -> Iterator[str | Ask | Reference]:
    """A tree as pieces of text, in full. The caller chooses the words for each question and reference."""
    if isinstance(tree, (Ask, Reference)):
        yield tree
        return
    if isinstance(tree, dict):
        opening, between, closing = "{", ", ", "}"
        members = [(f"{quoted(key, None)}: ", member) for key, member in tree.items()]
    elif isinstance(tree, (list, Join)):
        opening, between, closing = ("[", ", ", "]") if isinstance(tree, list) else ("", " + ", "")
        members = [("", member) for member in (tree if isinstance(tree, list) else tree.parts)]
    else:
        yield quoted(unwrapped(tree), None)
        return
    yield opening
    for at, (label, member) in enumerate(members):
        yield (between if at else "") + label
        yield from render(member)
    yield closing
