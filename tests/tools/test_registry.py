"""Registries, tools declared by a schema, and fingerprints."""

import os
import subprocess
import sys
import types
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from argi_actions import Param, Tool, ToolRegistry, UsageError, action
from argi_actions.conversation import App
from tests.docs import ROOT
from tests.plans.support import bind, call, step, taking, tool_of


def declared(parameters, name="echo", **options):
    return Tool.from_schema(name, "Echo.", parameters, lambda **args: args, **options)


def module_with(name):
    module = types.ModuleType("crm")
    module.found = action(lambda: None, name=name)
    module.helper = lambda: None
    return module


def test_a_registry_takes_every_kind_of_source():
    def plain(): ...

    registry = ToolRegistry([module_with("a"), plain, declared({}), ToolRegistry(module_with("b"))])
    assert [tool.name for tool in registry] == ["a", "plain", "echo", "b"]
    with pytest.raises(KeyError, match="Closest: plain"):
        registry["plane"]


@pytest.mark.parametrize("names", [("search", "search"), ("crm.find", "crm_find")])
def test_names_that_collide_raise_and_a_namespace_parts_them(names):
    first, second = map(module_with, names)
    with pytest.raises(UsageError, match="namespace="):
        ToolRegistry([first, second])
    registry = ToolRegistry([first, ToolRegistry(second, namespace="wiki")])
    assert [tool.name for tool in registry] == [names[0], f"wiki.{names[1]}"]


@pytest.mark.parametrize("source", ["add_item", 3, None, object()])
def test_a_source_without_actions_is_refused(source):
    with pytest.raises(UsageError, match="no actions"):
        ToolRegistry([source])


def test_a_declared_tool_gets_only_the_arguments_given():
    properties = {"from": {"type": "string"}, "max-age": {"type": "integer", "default": 5}, "self": True}
    tool = declared({"type": "object", "properties": properties, "required": ["from"]})
    assert call(tool, {"from": "a", "max-age": None}) == {"from": "a"}
    assert call(tool, {"from": "a", "max-age": "7", "self": [1]}) == {"from": "a", "max-age": 7, "self": [1]}
    assert bind([tool], step("echo", **{"from": "a", "other": 1})).status == "ERROR"


NUMBER = {"type": "integer"}
NODE = {"type": "object", "properties": {"n": NUMBER, "next": {"$ref": "#/definitions/Node"}}}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (
            {"$ref": "#/definitions/Node", "definitions": {"Node": NODE}},
            {"next": {"n": 1}},
            {"next": {"n": []}},
        ),
        (
            {"allOf": [{"properties": {"a": NUMBER}}, {"properties": {"b": NUMBER}}]},
            {"a": 1, "b": 2},
            {"b": []},
        ),
        (
            {"oneOf": [{"properties": {key: NUMBER}, "required": [key]} for key in "ab"]},
            {"a": 1},
            {"a": 1, "b": 2},
        ),
        ({"properties": {"a": {"type": "number", "multipleOf": 0.01}}}, {"a": 19.99}, {"a": 19.995}),
        ({"properties": {"a": {"type": "string", "pattern": r"^\p{L}+$"}}}, {"a": "é"}, {"a": "1"}),
        ({"additionalProperties": NUMBER}, {"any": 1}, {"any": "x"}),
        ({"properties": {"a": {**NUMBER, "required": True}}}, {"a": 1}, {}),
        ({"properties": {"a": {**NUMBER, "nullable": True}}, "required": ["a"]}, {"a": None}, {"a": "x"}),
        ({"properties": {"a": {**NUMBER, "minimum": 0, "exclusiveMinimum": True}}}, {"a": 1}, {"a": 0}),
        ({"properties": {"a": {"type": "array", "items": [NUMBER]}}}, {"a": [1]}, {"a": ["x"]}),
        ({"properties": {"a": {**NUMBER, "enum": None}}, "required": None}, {"a": 1}, {"a": "x"}),
    ],
)
def test_schemas_as_servers_send_them(schema, good, bad):
    assert call(declared(schema), good) == good
    assert bind([declared(schema)], step("echo", **bad)).status != "READY"


@pytest.mark.parametrize(
    ("member", "told"),
    [
        ({"type": "float"}, "not a JSON Schema type"),
        ({"type": "array", "items": {"minimum": "5"}}, "'minimum' must be a JSON number"),
        ({"enum": "abc"}, "'enum' must be a JSON array"),
        ("string", "needs a schema"),
        ({"$ref": "#/$defs/Gone"}, "leads nowhere"),
    ],
)
def test_a_broken_schema_is_refused_when_it_is_declared(member, told):
    with pytest.raises(UsageError, match=told):
        declared({"type": "object", "properties": {"a": member}})


class Line(BaseModel):
    """One line of
    an invoice."""

    price: Annotated[Decimal, Field(gt=0)]
    labels: set[str] = {"x", "y", "z"}
    parts: list["Line"] = []


@action(approval="finance", version=2, tags={"a", "b"})
def invoice(
    lines: list[Line],
    currency: Annotated[str, Param(choices={"EUR", "USD", "GBP"}, grounded=True)],
    kind: Literal["final"] = "final",
    copies: frozenset[str] = frozenset("abc"),
    note: str | None = None,
):
    """Send an invoice."""


# Stored runs hold fingerprints. If these change, every waiting run is refused after an upgrade.
PINNED = "v1:01c41949115eb503eab36f5b1917840d"
PINNED_DECLARED = "v1:9d2aadf1f983d8b79b7e8919216c6275"


def test_fingerprints_are_pinned():
    assert tool_of(invoice).fingerprint == PINNED
    assert declared({"properties": {"a": NUMBER}, "required": ["a"]}).fingerprint == PINNED_DECLARED


@pytest.mark.parametrize("seed", ["1", "2"])
def test_a_fingerprint_is_the_same_in_another_process(seed):
    code = f"from {__name__} import invoice, tool_of; print(tool_of(invoice).fingerprint)"
    environment = {**os.environ, "PYTHONHASHSEED": seed}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment, text=True)
    assert printed.strip() == PINNED


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"const": "a"}, {"enum": ["a"], "type": "string", "title": "A"}),
        ({"type": "number", "minimum": 1}, {"type": "number", "minimum": 1.0}),
        ({"type": "object"}, {"type": "object", "additionalProperties": True}),
        ({"anyOf": [NUMBER, {"type": "null"}]}, {"anyOf": [{"type": "null"}, NUMBER]}),
    ],
)
def test_spelling_is_no_part_of_a_fingerprint(one, other):
    assert len({declared({"properties": {"a": member}}).fingerprint for member in (one, other)}) == 1


def test_what_changes_a_fingerprint():
    def fingerprint(annotation=int, **options):
        return tool_of(action(taking(annotation)[0], **options)).fingerprint

    changed = [
        fingerprint(),
        fingerprint(float),
        fingerprint(Annotated[int, Field(le=9)]),
        fingerprint(Annotated[int, Param(grounded=True)]),
        *(fingerprint(**{flag: True}) for flag in ("approval", "read_only", "idempotent")),
        *(fingerprint(**{text: "x"}) for text in ("name", "description", "approval", "version")),
        *(fingerprint(**{callback: lambda: 1}) for callback in ("approval", "quote", "undo")),
    ]
    assert len(set(changed)) == len(changed)
    assert fingerprint(Annotated[int, Param(choices=lambda: [1], ask="Which?")], tags=["a"]) == changed[0]


def test_a_newcomers_slips_name_their_fix():
    class Clinic:
        @action
        def book(self, pet: str): ...

    class Forgetful:
        @action
        def book(pet: str, day: str): ...

    class Bare:
        @action
        def close(): ...

    for source, fix in [
        (Clinic, r"\[Clinic\(\)\]"),
        (Forgetful(), "Make self its first parameter"),
        (Bare(), "Make self its first parameter"),
        ("book", "Give the function itself"),
        (types.SimpleNamespace(registry=ToolRegistry()), r"Give its \.registry"),
        (App([]), r"Call its \.planner"),
    ]:
        with pytest.raises(UsageError, match=fix):
            ToolRegistry([source])
