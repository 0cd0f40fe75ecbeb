"""An app as it was written for the release. Stored runs hold its tools' fingerprints, so never edit a tool."""

import os
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel

from argi_actions import ActionFailed, FromContext, InDoubt, Param, Planner, action
from argi_actions.chat import Message, ToolCall
from argi_actions.testing import ScriptedClient


class Order(BaseModel):
    id: int
    total: Decimal
    placed: date


class Address(BaseModel):
    city: str
    floor: int = 0


class Shop:
    """`effects` lists its writes. The action named `fatal` ends the process, and `faulty` ones raise."""

    def __init__(self, fatal=None, faulty=()):
        self.effects, self._fatal, self._faulty = [], fatal, faulty

    def _do(self, name, *values):
        if name == self._fatal:
            os._exit(0)
        if name in self._faulty:
            raise (InDoubt if name == "ship" else ActionFailed)("The service did not answer.")
        self.effects.append(" ".join(map(str, (name, *values))))

    @action(read_only=True, context_key="orders")
    def find_orders(self, customer: str, state: Literal["open", "late"] = "open") -> list[Order]:
        """Find a customer's orders.

        Args:
            customer: Their name.
        """
        return [Order(id=n, total=Decimal(f"{n}.10"), placed=date(2026, 1, n)) for n in (7, 9)]

    @action(undo=lambda self, result: self._do("release", result), context_key="ticket")
    def reserve(self, seat: Annotated[str, Param(ask="Which seat?", grounded=True)]) -> str:
        """Hold a seat."""
        self._do("reserve", seat)
        return f"ticket-{seat}"

    @action(approval="manager", quote=lambda amount: amount * 2, undo=lambda self: self._do("recharge"))
    def refund(self, amount: Decimal) -> Decimal:
        """Pay money back."""
        self._do("refund", amount)
        return amount

    @action
    def ship(self, to: Address, note: str | None = None) -> str:
        """Send the parcel."""
        self._do("ship", to.city, to.floor)
        return "parcel-1"

    @action(idempotent=True)
    def tag(self, label: str) -> None:
        """Label the customer."""
        self._do("tag", label)

    @action(approval=True, context_key="receipt")
    def confirm(self, ticket: str) -> str:
        """Confirm a ticket."""
        self._do("confirm", ticket)
        return f"confirmed {ticket}"

    @action
    def count(self, orders: Annotated[list[Order], FromContext()]) -> None:
        """Add up the orders that were found."""
        self._do("count", sum(order.total for order in orders))


def step(name, **args):
    return {"action": name, "args": args}


def steps(*each, **more):
    return {"steps": list(each), **more}


def bind(shop, *each):
    return Planner(ScriptedClient([]), [shop]).bind(steps(*each), "seat A1 for Ann")


def calling(name, arguments):
    return Message("assistant", tool_calls=(ToolCall("call-1", name, arguments),))


FIND, RESERVE = step("find_orders", customer="Ann"), step("reserve", seat="A1")
REFUND, SHIP, TAG = (
    step("refund", amount="19.90"),
    step("ship", to={"city": "Köln"}),
    step("tag", label="vip"),
)
