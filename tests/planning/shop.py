"""A small app and short ways to write replies, for the planner's tests."""

import json
from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from argi_actions.chat import ChatResponse, FinishReason, Message, ToolCall, Usage
from argi_actions.planning import Planner, Tier
from argi_actions.testing import ScriptedClient
from argi_actions.tools import Param, Tool, action


class Order(BaseModel):
    id: int
    total: float


@action(examples={"add 3 pears": {"product": "pears", "quantity": 3}})
def add_item(product: str, quantity: Annotated[int, Field(gt=0, le=99), Param(ask="How many?")]) -> None:
    """Add a product to the basket."""


@action
def remove_item(product: str) -> None:
    """Take a product out of the basket."""


@action(read_only=True)
def view_basket() -> list[str]:
    """List what is in the basket."""


@action(read_only=True)
def find_orders(customer: str, late: bool = False) -> list[Order]:
    """Find a customer's orders."""


@action(approval=True)
def refund(order_id: int, reason: str) -> None:
    """Refund an order."""


@action
def post_note(body: str) -> None:
    """Leave a note for the staff."""


@action
def apply_coupon(code: str) -> float:
    """Use a coupon, and give the saving."""


@action
def book_delivery(day: date, speed: Literal["slow", "fast"] = "slow") -> None:
    """Choose the day of delivery."""


@action(read_only=True)
def price_of(product: str) -> float:
    """Give a product's price."""
    return 1.25


@action(approval=True)
def checkout() -> None:
    """Pay for the basket."""


SHOP = [
    *(add_item, remove_item, view_basket, find_orders, refund),
    *(post_note, apply_coupon, book_delivery, price_of, checkout),
]


def step(name, /, **args):
    return {"action": name, "args": args}


def doc(*steps, **rest):
    return {"steps": list(steps), **rest}


GOOD = doc(step("add_item", product="pears", quantity=3))
INVALID = doc(step("add_item", product="pears", quantity=True))
NOTHING = doc(message="Hello.")


def reply(text, tokens=0, finish=FinishReason.STOP):
    return ChatResponse(Message("assistant", text), finish, Usage(tokens, 0))


def calling(name, arguments, times=1):
    return Message("assistant", tool_calls=tuple(ToolCall(f"c{n}", name, arguments) for n in range(times)))


def calls(*steps, text=""):
    """A reply that makes each step as a tool call."""
    made = [ToolCall(f"c{n}", each["action"], json.dumps(each["args"])) for n, each in enumerate(steps)]
    return Message("assistant", text, tuple(made))


def scripted(*replies, actions=SHOP, capabilities=None, style=None, **options):
    client = ScriptedClient(replies, capabilities=capabilities)
    return Planner(Tier(client, style=style), actions, **options), client


def said(request):
    """All that a request tells the model: its tools and its messages."""
    tools = [f"{tool.name}({tool.parameters}) {tool.description}" for tool in request.tools]
    return "\n".join([*tools, *(message.content for message in request.messages)])


def outcomes(plan):
    return [attempt.outcome.value for attempt in plan.metrics.attempts]


def declared(name, description="", properties=None, required=(), **options):
    schema = {"type": "object", "properties": properties or {}, "required": list(required)}
    return Tool.from_schema(name, description, schema, print, **options)
