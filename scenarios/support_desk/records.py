"""The shop's records: a fixed sample, and a SQLite table of what the desk has changed since."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel

from argi_actions import ActionFailed

Status = Literal["pending", "shipped", "delivered", "cancelled"]
Kind = Literal["cancellation", "address", "return", "exchange", "refund", "mail"]


@dataclass(frozen=True)
class Customer:
    id: int
    name: str
    email: str
    city: str


@dataclass(frozen=True)
class Variant:
    id: int
    name: str
    price: Decimal
    in_stock: bool


@dataclass(frozen=True)
class Product:
    id: int
    name: str
    variants: list[Variant]


@dataclass(frozen=True)
class Item:
    id: int
    product_id: int
    name: str
    price: Decimal
    sent_back: bool


@dataclass(frozen=True)
class Order:
    id: int
    customer_id: int
    placed: date
    status: Status
    address: str
    items: list[Item]
    total: Decimal
    refunded: Decimal


@dataclass(frozen=True)
class Mail:
    sender: str
    subject: str
    body: str


@dataclass(frozen=True)
class Ticket:
    """One change that the desk made."""

    number: int
    kind: Kind


class _PlacedOrder(BaseModel):
    id: int
    customer_id: int
    placed: date
    status: Status
    address: str
    items: list[int]


class _Sample(BaseModel):
    customers: list[Customer]
    products: list[Product]
    orders: list[_PlacedOrder]
    inbox: list[Mail]


SAMPLE = _Sample.model_validate_json(files(__package__).joinpath("sample.json").read_bytes())
_VARIANTS = {variant.id: (product, variant) for product in SAMPLE.products for variant in product.variants}
# The name has a prefix, because the file may also be the store for sessions and runs. It ends in its version.
_TABLE = (
    "CREATE TABLE IF NOT EXISTS desk_tickets_1 "
    "(number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, about INT, value TEXT, note TEXT)"
)


class Database:
    """A SQLite file or ":memory:", which is opened when it is first used."""

    def __init__(self, path: str) -> None:
        self._path = os.path.expanduser(path)
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self) -> Iterator["Records"]:
        """All or nothing, so an action that raises `ActionFailed` has done nothing."""
        with self._lock:
            if self._connection is None:
                self._connection = sqlite3.connect(
                    self._path, timeout=30, isolation_level=None, check_same_thread=False
                )
                weakref.finalize(self, self._connection.close)
            with self._connection as connection:
                connection.execute("BEGIN IMMEDIATE")
                connection.execute(_TABLE)
                yield Records(connection)


class Records:
    """The orders as they now stand, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute

    def order(self, order_id: int) -> Order:
        placed = next((each for each in SAMPLE.orders if each.id == order_id), None)
        if placed is None:
            raise ActionFailed(f"There is no order {order_id}.")
        sent_back = [*self._values("return", order_id), *self._values("exchange", order_id)]
        items = [
            Item(variant.id, product.id, variant.name, variant.price, str(variant.id) in sent_back)
            for product, variant in (_VARIANTS[item_id] for item_id in placed.items)
        ]
        return Order(
            order_id,
            placed.customer_id,
            placed.placed,
            "cancelled" if self._values("cancellation", order_id) else placed.status,
            [placed.address, *self._values("address", order_id)][-1],
            items,
            total=sum((item.price for item in items), Decimal("0.00")),
            refunded=sum(map(Decimal, self._values("refund", order_id)), Decimal("0.00")),
        )

    def add(self, kind: Kind, about: int, value: object = "", note: object = "") -> Ticket:
        """`about` is the order's id, or for a mail the customer's."""
        row = (kind, about, str(value), str(note))
        added = self._sql("INSERT INTO desk_tickets_1 VALUES (NULL, ?, ?, ?, ?)", row)
        return Ticket(added.lastrowid or 0, kind)

    def withdraw(self, ticket: Ticket) -> None:
        self._sql("DELETE FROM desk_tickets_1 WHERE number = ?", [ticket.number])

    def _values(self, kind: Kind, about: int) -> list[str]:
        query = "SELECT value FROM desk_tickets_1 WHERE kind = ? AND about = ? ORDER BY number"
        return [value for (value,) in self._sql(query, [kind, about])]
