"""The schema of the "document" style, and the way down when a server refuses a request."""

import time
from decimal import Decimal
from typing import Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel

from argi_actions.adapters.anthropic import AnthropicClient
from argi_actions.adapters.openai import OpenAIClient
from argi_actions.chat import Capabilities, RateLimited, RequestRejected
from argi_actions.planning import Dialogue, Planner, Tier
from argi_actions.plans import PlanStatus
from argi_actions.testing import ProviderServer, Reply, ScriptedClient
from tests.planning.shop import GOOD, NOTHING, SHOP, declared, doc, outcomes, price_of, scripted, step


class Address(BaseModel):
    street: str
    floor: int | None = None


class Item(BaseModel):
    children: list["Item"]


def ship(to: Address, parcels: list[Address], size: tuple[int, str], price: Decimal): ...
def rate(stars: Literal[1, 2, 3] = 3): ...
def set_labels(labels: dict[str, str]): ...
def save_menu(root: Item): ...
def keep(anything: Any): ...
def remind(note: str, day: str | None = None): ...


def output_for(actions, dialogue=None, **options):
    planner, client = scripted(NOTHING, actions=actions, style="document", **options)
    planner.plan("go", dialogue=dialogue)
    return client.requests[0].output


def format_of(request):
    if request.output is None:
        return "calls" if any(tool.name == "add_item" for tool in request.tools) else "prompt"
    return "schema" if request.output.schema else "json"


@pytest.mark.parametrize(
    "written",
    [
        step("ship", to={"street": "High St"}, parcels=[], size=[1, "m"], price="1.50"),
        step("rate", stars=200),
        step("set_labels", labels={"team": "ops"}),
        step("save_menu", root={"children": [{"children": []}]}),
        step("keep", anything=[1, None]),
        step("remind"),
        step("remind", note={"ask": "What?"}, day=None),
        step("remind", note={"from_item": "id"})
        | {"id": "b", "for_each": {"from_step": "s1"}, "when": {"value": 1, "is": "true"}},
    ],
)
def test_the_schema_has_room_for_every_valid_step_and_forces_no_key(written):
    output = output_for([ship, rate, set_labels, save_menu, keep, remind])
    jsonschema.validate(doc(written), output.schema)
    assert not output.strict


@pytest.mark.parametrize(
    "wrong", [step("pick_names"), step("refund", order_id="x"), step("refund", product="pears")]
)
def test_the_schema_ties_each_action_to_its_own_arguments(wrong):
    assert not jsonschema.Draft202012Validator(output_for(SHOP).schema).is_valid(doc(wrong))


def test_a_follow_up_must_say_whether_it_revises():
    dialogue = Dialogue(open_plans=[scripted()[0].bind(GOOD)])
    schema = jsonschema.Draft202012Validator(output_for(SHOP, dialogue).schema)
    assert [schema.is_valid(doc(**rest)) for rest in ({}, {"revises": True, "drop": ["s1"]})] == [False, True]


def test_a_large_catalog_gets_only_the_outline():
    many = [declared(f"act_{n}", "", {"text": {"type": "string"}}) for n in range(90)]
    schema = output_for(many).schema
    jsonschema.validate(doc(step("act_7", text="x")), schema)
    assert len(str(schema)) < 1_000


def test_anthropic_is_sent_no_schema_as_it_takes_no_open_object():
    assert output_for(SHOP, capabilities=Capabilities(schema_dialect="anthropic", json_mode=False)) is None


@pytest.mark.parametrize("refusals", [1, 2, 3])
def test_a_tier_steps_down_within_one_attempt_and_remembers_a_second_refusal(refusals):
    ladder = ["calls", "schema", "json", "prompt"]
    planner, client = scripted(*[*[RequestRejected("no")] * refusals, GOOD] * 2, GOOD)
    assert [outcomes(planner.plan("3 pears")) for _ in range(3)] == [["SUCCESS"]] * 3
    assert list(map(format_of, client.requests)) == [*ladder[: refusals + 1] * 2, ladder[refusals]]


def test_a_passing_refusal_changes_no_later_request():
    planner, client = scripted(*[RequestRejected("no"), GOOD, GOOD] * 2)
    for _ in range(4):
        planner.plan("3 pears")
    assert list(map(format_of, client.requests)) == ["calls", "schema", "calls"] * 2


def test_a_remembered_refusal_is_tried_again_later(patch_import):
    planner, client = scripted(*[RequestRejected("no"), GOOD] * 2, GOOD)
    planner.plan("3 pears"), planner.plan("3 pears")
    patch_import("argi_actions.planning._wire", time, monotonic=lambda: time.monotonic() + 3_600)
    planner.plan("3 pears")
    assert format_of(client.requests[-1]) == "calls"


def test_each_tier_has_its_own_format():
    second = ScriptedClient([GOOD])
    plain = Capabilities(tools=False, json_schema=False)
    planner, first = scripted(RateLimited, capabilities=plain, fallbacks=[second])
    planner.plan("3 pears")
    assert [format_of(first.requests[0]), format_of(second.requests[0])] == ["json", "calls"]


def test_a_refusal_that_no_format_cures_is_not_held_against_any():
    too_long = RequestRejected("This model's maximum context length is 8192 tokens")
    planner, client = scripted(too_long, *[RequestRejected("no")] * 8, GOOD)
    assert [outcomes(planner.plan("3 pears")) for _ in range(4)] == [["MODEL_FAILED"]] * 3 + [["SUCCESS"]]
    assert format_of(client.requests[-1]) == "calls"


@pytest.mark.parametrize("style", [None, "document"])
def test_a_server_without_tool_calls_still_gets_a_schema_and_look_ups(style):
    look = doc(look_up=[step("price_of", product="pears")])
    refusal = RequestRejected("gemma does not support tools")
    planner, client = scripted(refusal, look, refusal, GOOD, lookups=[price_of], style=style)
    assert planner.plan("3 pears").status is PlanStatus.READY
    last = client.requests[-1]
    assert (format_of(last), list(last.tools)) == ("schema", [])
    jsonschema.validate(look, last.output.schema)
    assert "1.25" in last.messages[-1].content


def test_the_schema_is_compiled_once():
    planner, client = scripted(GOOD, GOOD, style="document")
    planner.plan("3 pears")
    planner.plan("three pears")
    assert client.requests[0].output is client.requests[1].output


def test_a_schema_that_the_server_refuses_is_dropped_through_the_openai_sdk():
    def answer(request):
        has_schema = request.body["response_format"]["type"] == "json_schema"
        return Reply("The compiled grammar is too large", status=400) if has_schema else GOOD

    with ProviderServer(answer) as server:
        model = Tier(OpenAIClient("m", base_url=server.base_url, api_key="k"), style="document")
        assert Planner(model, SHOP).plan("3 pears").status is PlanStatus.READY
    assert len(server.requests) == 2


@pytest.mark.parametrize("adapter", [OpenAIClient, AnthropicClient])
def test_ten_small_tools_take_one_small_request(adapter):
    with ProviderServer([GOOD]) as server:
        url = server.base_url if adapter is OpenAIClient else server.url
        plan = Planner(adapter("m", base_url=url, api_key="k"), SHOP).plan("add 3 pears")
    (request,) = server.requests
    assert plan.status is PlanStatus.READY
    assert int(request.headers["content-length"]) < 4_500
