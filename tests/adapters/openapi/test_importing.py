"""From a spec to tools."""

import json

import pytest

from argi_actions import Planner, PlanStatus, UsageError
from argi_actions.adapters.openapi import import_tools
from argi_actions.testing import ScriptedClient
from tests.adapters.openapi.mock import NUMBER, TEXT, operation, parameter, record, ref, spec_of
from tests.adapters.steps import plan_of, run_of

YAML = """
openapi: 3.1.0
paths:
  /rates/{country}:
    parameters:
      - $ref: '#/components/parameters/country'
    get:
      parameters:
        - {name: day, in: query, schema: {type: [string, 'null'], default: 2026-01-31}}
      responses:
        200: {content: {application/json: {schema: {type: number}}}}
    delete: {}
components:
  parameters:
    country: {name: country, in: path, schema: {enum: [NO, 010, on]}}
"""


def binds(tools, name, **args):
    return plan_of(tools, (name, args)).status is PlanStatus.READY


def test_yaml_is_read_with_jsons_values(api, tmp_path):
    (tmp_path / "api.yaml").write_text(YAML)
    read, drop = import_tools(tmp_path / "api.yaml", base_url=api.url, namespace="fx")
    assert (read.name, read.read_only, drop.read_only) == ("fx.get_rates_country", True, False)
    assert read.params["country"].schema == {"enum": ["NO", "010", "on"]}
    assert (read.params["day"].schema["default"], read.returns) == ("2026-01-31", NUMBER)


def test_all_of_is_merged_and_each_side_sees_its_own_fields(api, tools_of):
    schemas = {
        "Id": {**TEXT, "readOnly": True},
        "Base": record(["id", "age"], id=ref("Id"), age={**NUMBER, "minimum": 0, "exclusiveMinimum": True}),
        "User": {
            "allOf": [
                ref("Base"),
                record(age={"maximum": 9}, pin={**TEXT, "writeOnly": True}, boss=ref("User")),
                record(kind={**TEXT, "enum": ["a"], "nullable": True}),
            ]
        },
    }
    tools = tools_of({"post /x": operation("add", body=ref("User"), returns=ref("User"))}, schemas)
    assert list(tools["add"].params) == ["age", "pin", "boss", "kind"]
    assert list(tools["add"].returns["properties"]) == ["id", "age", "boss", "kind"]
    assert [binds(tools, "add", age=age) for age in (0, 5, 10)] == [False, True, False]
    assert not binds(tools, "add", age=1, id="7")
    assert not binds(tools, "add", age=1, boss={"age": 1, "boss": {"age": 1, "agee": 1}})
    assert plan_of(tools, ("add", {})).status is PlanStatus.PENDING
    run_of(tools, ("add", {"age": 1, "kind": None, "boss": {"id": "7", "age": "2"}}))
    assert json.loads(api.seen[0].body) == {"age": 1, "kind": None, "boss": {"age": 2}}


def test_a_base_type_may_list_its_subtypes(tools_of):
    schemas = {
        "Pet": {**record(["name"], name=TEXT), "oneOf": [ref("Cat"), ref("Dog")]},
        "Cat": {"allOf": [ref("Pet"), record(lives=NUMBER)]},
        "Dog": {"allOf": [ref("Pet"), record(tricks=NUMBER)]},
    }
    tools = tools_of({"post /x": operation("add", body=ref("Pet"))}, schemas)
    bodies = [{"name": "a"}, {"name": "a", "lives": 9}, {"lives": 9}, {"name": "a", "lives": 9, "tricks": 1}]
    assert [binds(tools, "add", body=body) for body in bodies] == [True, True, False, False]


def test_a_program_is_checked_against_the_return_type_before_any_call(api, tools_of):
    tools = tools_of({"get /x": operation("order", returns=record(total=NUMBER))})
    plan = Planner(ScriptedClient([]), tools, lookups=True).bind({"program": 'say(f"{order().totl}")'})
    assert "total" in plan.errors[0].message and api.seen == []


def test_a_huge_schema_is_outlined_in_the_prompt_and_checked_in_full(tools_of):
    wordy = {"type": "integer", "description": "Many words. " * 200}
    schemas = {f"T{n}": record(n=wordy, **{f"f{i}": ref(f"T{n + 1}") for i in range(10)}) for n in range(12)}
    schemas["T12"] = {"enum": [f"code{n}" for n in range(5000)]}
    tools = tools_of({"post /x": operation("add", body=ref("T0"), returns=ref("T0"))}, schemas)
    assert len(json.dumps([tools["add"].parameters, tools["add"].returns])) < 25_000
    for leaf, fits in (("code4999", True), ("other", False)):
        for _ in range(12):
            leaf = {"f9": leaf}
        assert binds(tools, "add", **leaf) is fits


def test_a_bad_operation_is_named_and_left_out(api, tools_of, caplog):
    remote = {"$ref": f"{api.url}/other.json#/Thing"}
    bad = {
        "post /a": operation("remote", body=record(deep=record(deeper=remote))),
        "post /b": operation("dangling", body=ref("Absent")),
        "post /c": operation("circular", body=ref("Loop")),
        "post /d": operation("xml", body=TEXT, media="text/xml"),
        "post /e": operation(
            "upload", body=record(["f"], f={**TEXT, "format": "binary"}), media="multipart/form-data"
        ),
        "post /f": operation("nameless", {"in": "query"}),
        "post /g": operation("mistyped", parameter("v", "query", {"type": "int"})),
        "post @h": operation("hostlike"),
    }
    tools = tools_of(
        {**bad, "get /x": operation("good", returns=remote), "get /y": operation("good")},
        {"Loop": ref("Loop")},
    )
    assert [(tool.name, tool.returns) for tool in tools] == [("good", None)]
    for route, declared in bad.items():
        assert f"{declared['operationId']!r} (POST {route[5:]}) cannot be imported" in caplog.text
    assert "(GET /y) is named like" in caplog.text and api.seen == []
    with pytest.raises(UsageError, match="outside the spec"):
        tools_of({"post /a": bad["post /a"]})


def test_options_go_by_operation_and_the_route_is_in_the_fingerprint(tools_of):
    routes = {"post /a": operation("search"), "post /b": operation("pay")}
    tools = tools_of(
        routes, options={"*": {"approval": True}, "search": {"read_only": True, "approval": False}}
    )
    assert [(tool.read_only, tool.approval) for tool in tools] == [(True, False), (False, True)]
    prints = [
        tools_of({route: operation("pay")})["pay"].fingerprint for route in ("post /a", "post /a", "put /a")
    ]
    assert prints[0] == prints[1] != prints[2]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"spec": {"swagger": "2.0"}}, "Swagger 2.0"),
        ({"spec": "absent.json"}, "cannot be read"),
        ({"spec": "http://127.0.0.1/openapi.json"}, "download it first"),
        ({"base_url": "shop.test"}, "base URL"),
        ({"base_url": "http://ann:hush@127.0.0.1"}, "no password"),
        ({"headers": {"Key: hush": "x"}}, "header's name"),
        ({"headers": {"Key": None}}, "maps each name"),
        ({"only": ["reed"]}, "only names 'reed'"),
        ({"options": {"reed": {}}}, "options names 'reed'"),
        ({"options": {"read": {"aproval": True}}}, "unknown option"),
    ],
)
def test_the_apps_mistakes_raise(api, settings, said):
    with pytest.raises(UsageError, match=said) as raised:
        import_tools(**{"spec": spec_of({"get /x": operation("read")}), "base_url": api.url, **settings})
    assert "hush" not in str(raised.value)
