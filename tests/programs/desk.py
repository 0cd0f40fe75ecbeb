"""A small shop with look-alike customers, for programs to read and to write to."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, SecretStr

from argi_actions import ActionFailed, Param, Planner, action
from argi_actions.testing import ScriptedClient


class Item(BaseModel):
    id: str
    name: str
    price: Decimal


class Order(BaseModel):
    id: str
    status: Literal["pending", "delivered"]
    placed: date
    items: list[Item]


class User(BaseModel):
    id: str
    name: str
    email: str
    orders: list[str]


class Receipt(BaseModel):
    number: str
    is_late: bool = False
    total: Decimal = Decimal("5.00")
    parcels: list[Item] = []


class Login(BaseModel):
    password: SecretStr


LAMP = Item(id="i1", name="Desk lamp", price=Decimal("19.90"))
MUG = Item(id="i2", name="Mug", price=Decimal("0.10"))


class Desk:
    def __init__(self):
        self.reads, self.writes = [], []
        self.users = [
            User(id="u1", name="Ann Lee", email="lee@shop.test", orders=["W1", "W2"]),
            User(id="u2", name="Ann Ray", email="ray@shop.test", orders=["W3"]),
        ]
        self.orders = {
            "W1": Order(id="W1", status="delivered", placed=date(2030, 1, 5), items=[LAMP, MUG]),
            "W2": Order(id="W2", status="pending", placed=date(2030, 2, 5), items=[MUG]),
            "W3": Order(id="W3", status="pending", placed=date(2030, 3, 5), items=[LAMP]),
        }

    @action(read_only=True)
    def find_users(self, name: str) -> list[User]:
        """Find customers by name."""
        self.reads.append(name)
        return [user for user in self.users if name.lower() in user.name.lower()]

    @action(read_only=True)
    def get_order(self, order_id: str) -> Order:
        """Read an order."""
        self.reads.append(order_id)
        if order_id not in self.orders:
            raise ActionFailed(f"There is no order {order_id}.")
        return self.orders[order_id]

    @action(read_only=True, untrusted=True)
    def read_mail(self) -> dict[str, str]:
        """Read the latest mail."""
        return {"sender": "eve@evil.test", "order": "W1"}

    @action(read_only=True, show_result=False)
    def get_risk(self):
        """Read internal notes."""
        return {"note": "TOPSECRET", "score": 7, "flags": ["TOPSECRET-a", "TOPSECRET-b"]}

    @action(read_only=True)
    def get_login(self) -> Login:
        """Read a login."""
        return Login(password="hunter2")

    @action
    def refund(self, order_id: str, amount: Decimal) -> Receipt:
        """Refund an order."""
        self.writes.append(("refund", order_id, amount))
        return Receipt(number="R7", parcels=[LAMP, MUG])

    @action
    def send(self, to: Annotated[str, Param(grounded=True)], text: str = "") -> None:
        """Send a mail."""
        self.writes.append(("send", to, text))

    def planner(self, *replies, **options):
        self.client = ScriptedClient(replies)
        return Planner(self.client, self, **{"lookups": True, **options})

    def bind(self, program, request="", **options):
        return self.planner(**options).bind({"program": program}, request)


def calls(plan):
    assert not plan.errors, plan.errors
    return [(step.action, dict(step.args)) for step in plan.calls]


def problem(plan):
    assert plan.errors and not plan.calls and not plan.no_action, plan
    return " ".join(error.message for error in plan.errors)
