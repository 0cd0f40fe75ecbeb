"""The shop's tables, and one customer's view of them. Nothing here knows about models or plans."""

import csv
import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from importlib.resources import files

from argi_actions import ActionFailed
from argi_actions.errors import FormatError
from argi_actions.scenarios.shopping.pricing import Bill, bill_for, money

_VERSION = 2
# The names have a prefix, because the file may also be the store for sessions and runs.
_TABLES = (
    "shop_products (name TEXT PRIMARY KEY, aisle TEXT, unit TEXT, cents INT, stock INT CHECK (stock >= 0))",
    "shop_customers (owner TEXT PRIMARY KEY, coupon TEXT, budget_cents INT)",
    "shop_baskets (owner TEXT, product TEXT, quantity INT CHECK (quantity > 0), UNIQUE (owner, product))",
    "shop_orders (id INTEGER PRIMARY KEY, owner TEXT, payment_key TEXT UNIQUE, lines TEXT, coupon TEXT, "
    "cents INT, status TEXT)",
)
# New in version 2. One row for each standing change of a product, the coupon or the budget, so that an undo
# can tell what came after it. `relative` marks "2 more", which holds whatever the quantity was before.
_CHANGES = "shop_changes (id INTEGER PRIMARY KEY, owner TEXT, subject TEXT, call_key TEXT, relative INT)"


@dataclass(frozen=True)
class Order:
    order: int
    items: str
    total: Decimal
    status: str


class Database:
    """A SQLite file or ":memory:". It is opened, and stocked if it is new, when it is first used."""

    def __init__(self, path: str) -> None:
        self._path = os.path.expanduser(path)
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, so an action that raises `ActionFailed` has truly done nothing."""
        with self._lock:
            self._connection = self._connection or self._open()
            with self._connection as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    @contextmanager
    def customer(self, owner: str | None) -> Iterator["Customer"]:
        with self.transaction() as connection:
            yield Customer(connection, owner or "")

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, connection.close)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute("CREATE TABLE IF NOT EXISTS shop_version (version INT)")
            found = connection.execute("SELECT version FROM shop_version").fetchone()
            if found is None:
                _stock_new_shop(connection)
            elif found[0] > _VERSION:
                raise FormatError(f"The shop in {self._path} has format {found[0]}. Upgrade argi-actions.")
            connection.execute(f"CREATE TABLE IF NOT EXISTS {_CHANGES}")
            connection.execute("UPDATE shop_version SET version = ?", [_VERSION])
        return connection


def _stock_new_shop(connection: sqlite3.Connection) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE TABLE {table}")
    products = csv.DictReader(files(__package__).joinpath("products.csv").read_text("utf-8").splitlines())
    connection.executemany(
        "INSERT INTO shop_products VALUES (:name, :aisle, :unit, :cents, :stock)", products
    )
    connection.execute("INSERT INTO shop_version VALUES (?)", [_VERSION])


class Customer:
    """One owner's basket, coupon, budget and orders, inside one transaction."""

    def __init__(self, connection: sqlite3.Connection, owner: str) -> None:
        self._sql = connection.execute
        self._owner = owner
        found = self._sql(
            "SELECT coupon, budget_cents FROM shop_customers WHERE owner = ?", [owner]
        ).fetchone()
        self.coupon: str | None = found[0] if found else None
        self.budget: Decimal | None = money(found[1]) if found and found[1] is not None else None

    def save(self) -> None:
        """Keep a change to `coupon` or `budget`."""
        cents = None if self.budget is None else int(self.budget * 100)
        self._sql("REPLACE INTO shop_customers VALUES (?, ?, ?)", [self._owner, self.coupon, cents])

    def quantity(self, product: str) -> int:
        return next((quantity for name, quantity, _ in self._basket() if name == product), 0)

    def add(self, product: str, more: int) -> None:
        """Put `more` of a product in the basket, or take some out if it is negative."""
        quantity, key = self.quantity(product) + more, [self._owner, product]
        if quantity <= 0:
            self._sql("DELETE FROM shop_baskets WHERE owner = ? AND product = ?", key)
        else:
            upsert = "ON CONFLICT (owner, product) DO UPDATE SET quantity = excluded.quantity"
            self._sql(f"INSERT INTO shop_baskets VALUES (?, ?, ?) {upsert}", [*key, quantity])

    def note_change(self, subject: str, call_key: str | None, *, relative: bool = False) -> None:
        self._sql(
            "INSERT INTO shop_changes VALUES (NULL, ?, ?, ?, ?)", [self._owner, subject, call_key, relative]
        )

    def withdraw_change(self, subject: str, call_key: str | None, *, is_as_left: bool) -> None:
        """Begin the undo of a change. It is refused if a later change rests on this one."""
        rows = self._sql(
            "SELECT id, call_key, relative FROM shop_changes WHERE owner = ? AND subject = ? ORDER BY id",
            [self._owner, subject],
        ).fetchall()
        own = next((number for number, key, _ in rows if key == call_key), 0)
        overtaken = any(number > own and not relative for number, _, relative in rows)
        # Version 1 kept no rows. A change of that time is undone only if its result still stands.
        if overtaken or not (own or (is_as_left and not rows)):
            raise ActionFailed(f"A later change or checkout has touched your {subject}. Undo that first.")
        self._sql("DELETE FROM shop_changes WHERE id = ?", [own])

    def bill(self) -> Bill:
        return bill_for(self._basket(), self.coupon)

    def check_stock(self, product: str) -> None:
        (stock,) = self._sql("SELECT stock FROM shop_products WHERE name = ?", [product]).fetchone()
        if (wanted := self.quantity(product)) > stock:
            raise ActionFailed(f"That makes {wanted} {product}, and we have only {stock} in stock.")

    def check_budget(self) -> None:
        if self.budget is not None and (total := self.bill().total) > self.budget:
            raise ActionFailed(f"That makes ${total}, which is over your budget of ${self.budget}.")

    def payable_bill(self) -> Bill:
        bill = self.bill()
        if not bill.items:
            raise ActionFailed("Your basket is empty.")
        for line in bill.items:
            self.check_stock(line.product)
        self.check_budget()
        return bill

    def pay(self, payment_key: str | None) -> Order:
        """Turn the basket into an order. The same key again gives the same order, and charges nothing."""
        paid = self._sql("SELECT id FROM shop_orders WHERE payment_key = ?", [payment_key]).fetchone()
        if paid is None:
            bill = self.payable_bill()
            lines = {line.product: line.quantity for line in bill.items}
            paid = self._sql(
                "INSERT INTO shop_orders VALUES (NULL, ?, ?, ?, ?, ?, 'paid') RETURNING id",
                [self._owner, payment_key, json.dumps(lines), self.coupon, int(bill.total * 100)],
            ).fetchone()
            self._move(lines, -1)
            for subject in [*lines, *(["coupon"] if self.coupon else [])]:
                self.note_change(subject, payment_key)
            self.coupon = None
            self.save()
        return next(order for order in self.orders() if order.order == paid[0])

    def refund(self, order: int) -> None:
        """Put the goods back in stock and in the basket, as they were before paying."""
        refunded = self._sql(
            "UPDATE shop_orders SET status = 'refunded' WHERE id = ? AND owner = ? AND status = 'paid' "
            "RETURNING lines, coupon, payment_key",
            [order, self._owner],
        ).fetchone()
        if refunded:
            self._move(json.loads(refunded[0]), +1)
            self.coupon = self.coupon or refunded[1]
            self.save()
            self._sql("DELETE FROM shop_changes WHERE owner = ? AND call_key = ?", [self._owner, refunded[2]])

    def orders(self) -> list[Order]:
        rows = self._sql("SELECT id, lines, cents, status FROM shop_orders WHERE owner = ?", [self._owner])
        return [
            Order(
                number,
                ", ".join(f"{n} {name}" for name, n in json.loads(lines).items()),
                money(cents),
                status,
            )
            for number, lines, cents, status in rows
        ]

    def _move(self, lines: dict[str, int], sign: int) -> None:
        for product, quantity in lines.items():
            self._sql("UPDATE shop_products SET stock = stock + ? WHERE name = ?", [sign * quantity, product])
            self.add(product, sign * quantity)

    def _basket(self) -> list[tuple[str, int, int]]:
        return self._sql(
            "SELECT product, quantity, cents FROM shop_baskets AS b JOIN shop_products ON name = product "
            "WHERE owner = ? ORDER BY b.rowid",
            [self._owner],
        ).fetchall()
