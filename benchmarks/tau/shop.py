"""The retail shop behind the data set's tools, with the rules that its policy states."""

import ast
import copy
import json
import operator
import time
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from argi_actions import ActionFailed, Tool

Record = dict[str, Any]
# Its one argument is free text, and it changes no record. The data set's own score leaves it out too.
HAND_OVER = "transfer_to_human_agents"
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


class Data:
    """The files of the data folder."""

    def __init__(self, folder: Path) -> None:
        def read(name: str) -> Any:
            return json.loads((folder / f"{name}.json").read_text("utf-8"))

        self.policy = (folder / "policy.md").read_text("utf-8")
        self.tasks: list[Record] = read("tasks")
        self.tools: list[Record] = read("tools")
        self.tables: dict[str, Record] = {name: read(f"{name}s") for name in ("user", "order", "product")}


@dataclass(frozen=True)
class Write:
    """A write that reached the shop. `call` is the same text for calls that mean the same."""

    call: str
    accepted: bool


def canonical(name: str, args: Record) -> str:
    """The order of a call's items does not matter, but which new item replaces which old one does."""
    args = dict(args)
    items, new_items = args.pop("item_ids", []), args.pop("new_item_ids", [])
    pairs = sorted(zip(items, new_items, strict=False)) if new_items else []
    return json.dumps([name, args, sorted(items), sorted(new_items), pairs], sort_keys=True)


class Shop:
    """One task's own copy of the shop. With `raises` off, a refused write is noted and seems to succeed."""

    def __init__(self, data: Data, *, raises: bool = True) -> None:
        self.writes: list[Write] = []
        self.seconds_reading = 0.0
        self._data = data
        self._raises = raises
        self._copies: dict[tuple[str, str], Record] = {}

    def tools(self) -> list[Tool]:
        return [
            Tool.from_schema(
                spec["name"],
                spec["description"],
                spec["parameters"],
                self._function(spec["name"], spec["read_only"]),
                returns=spec.get("returns"),
                read_only=spec["read_only"],
            )
            for spec in self._data.tools
        ]

    def _function(self, name: str, read_only: bool) -> Any:
        async def call(**args: Any) -> Any:
            return self.read(name, args) if read_only else self.write(name, args)

        return call

    def read(self, name: str, args: Record) -> Any:
        started = time.process_time()
        try:
            return getattr(self, name)(**args)
        finally:
            self.seconds_reading += time.process_time() - started

    def write(self, name: str, args: Record) -> Any:
        if name == HAND_OVER:
            return "A person will take over."
        try:
            result = getattr(self, name)(**args)
        except ActionFailed:
            self.writes.append(Write(canonical(name, args), accepted=False))
            if self._raises:
                raise
            return None
        self.writes.append(Write(canonical(name, args), accepted=True))
        return result

    def _record(self, table: str, key: str) -> Record:
        _require(key in self._data.tables[table], f"There is no such {table}.")
        if (table, key) not in self._copies:
            self._copies[table, key] = copy.deepcopy(self._data.tables[table][key])
        return self._copies[table, key]

    def calculate(self, expression: str) -> str:
        try:
            return str(round(float(_arithmetic(expression)), 2))
        except (ArithmeticError, SyntaxError, ValueError):
            raise ActionFailed("That is not arithmetic on numbers.") from None

    def find_user_id_by_email(self, email: str) -> str:
        users = self._data.tables["user"].items()
        return _first([key for key, user in users if user["email"].lower() == email.lower()])

    def find_user_id_by_name_zip(self, first_name: str, last_name: str, zip: str) -> str:
        wanted = [first_name.lower(), last_name.lower()]
        return _first(
            [
                key
                for key, user in self._data.tables["user"].items()
                if user["address"]["zip"] == zip
                and [user["name"][part].lower() for part in ("first_name", "last_name")] == wanted
            ]
        )

    def get_user_details(self, user_id: str) -> Record:
        return self._record("user", user_id)

    def get_order_details(self, order_id: str) -> Record:
        return self._record("order", order_id)

    def get_product_details(self, product_id: str) -> Record:
        return self._record("product", product_id)

    def list_all_product_types(self) -> dict[str, str]:
        return dict(sorted((each["name"], key) for key, each in self._data.tables["product"].items()))

    def cancel_pending_order(self, order_id: str, reason: str) -> Record:
        order = self._order(order_id, "pending")
        for payment in list(order["payment_history"]):
            self._pay(order, payment["payment_method_id"], -payment["amount"])
        order.update(status="cancelled", cancel_reason=reason)
        return order

    def modify_pending_order_address(self, order_id: str, **address: str) -> Record:
        order = self._order(order_id, "pending")
        order["address"] = address
        return order

    def modify_user_address(self, user_id: str, **address: str) -> Record:
        user = self._record("user", user_id)
        user["address"] = address
        return user

    def modify_pending_order_payment(self, order_id: str, payment_method_id: str) -> Record:
        order = self._order(order_id, "pending")
        paid, *later = order["payment_history"]
        _require(not later, "The order's payment was changed before.")
        _require(payment_method_id != paid["payment_method_id"], "The order was paid that way already.")
        self._pay(order, payment_method_id, paid["amount"])
        self._pay(order, paid["payment_method_id"], -paid["amount"])
        return order

    def modify_pending_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, "pending")
        swaps, difference = self._swaps(order, item_ids, new_item_ids)
        self._pay(order, payment_method_id, difference)
        for item, new in swaps:
            item.update({key: new[key] for key in ("item_id", "price", "options")})
        order["status"] = "pending (item modified)"
        return order

    def exchange_delivered_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, "delivered")
        _, difference = self._swaps(order, item_ids, new_item_ids)
        self._method(order, payment_method_id, difference)
        order.update(status="exchange requested", exchange_items=item_ids, exchange_new_items=new_item_ids)
        order.update(exchange_payment_method_id=payment_method_id, exchange_price_difference=difference)
        return order

    def return_delivered_order_items(
        self, order_id: str, item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, "delivered")
        is_gift_card = self._method(order, payment_method_id, 0)["source"] == "gift_card"
        _require(
            is_gift_card or payment_method_id == order["payment_history"][0]["payment_method_id"],
            "A refund goes to the original payment method, or to a gift card.",
        )
        _items(order, item_ids)
        order.update(
            status="return requested", return_items=item_ids, return_payment_method_id=payment_method_id
        )
        return order

    def _order(self, order_id: str, status: str) -> Record:
        order = self._record("order", order_id)
        _require(order["status"] == status, f"The order is not {status}.")
        return order

    def _method(self, order: Record, method_id: str, amount: float) -> Record:
        methods: dict[str, Record] = self._record("user", order["user_id"])["payment_methods"]
        _require(method_id in methods, "The user has no such payment method.")
        _require(methods[method_id].get("balance", amount) >= amount, "The gift card's balance is too low.")
        return methods[method_id]

    def _pay(self, order: Record, method_id: str, amount: float) -> None:
        """A negative amount is a refund."""
        method = self._method(order, method_id, amount)
        if "balance" in method:
            method["balance"] = round(method["balance"] - amount, 2)
        kind = "payment" if amount > 0 else "refund"
        entry = {"transaction_type": kind, "amount": abs(amount), "payment_method_id": method_id}
        order["payment_history"].append(entry)

    def _swaps(
        self, order: Record, item_ids: list[str], new_item_ids: list[str]
    ) -> tuple[list[tuple[Record, Record]], float]:
        """Each item with the variant that replaces it, and how much more they cost together."""
        _require(len(item_ids) == len(new_item_ids), "Each item needs one new item.")
        swaps = []
        for item, new_id in zip(_items(order, item_ids), new_item_ids, strict=True):
            new = self._record("product", item["product_id"])["variants"].get(new_id)
            _require(bool(new and new["available"]), f"{new_id} is no available variant of that product.")
            swaps.append((item, new))
        return swaps, round(sum(new["price"] - item["price"] for item, new in swaps), 2)


def _items(order: Record, item_ids: list[str]) -> list[Record]:
    missing = Counter(item_ids) - Counter(item["item_id"] for item in order["items"])
    _require(not missing, f"The order does not hold {', '.join(missing)}.")
    left = list(order["items"])
    return [left.pop([item["item_id"] for item in left].index(each)) for each in item_ids]


def _first(user_ids: list[str]) -> str:
    _require(bool(user_ids), "There is no such user.")
    return user_ids[0]


def _require(holds: bool, refusal: str) -> None:
    if not holds:
        raise ActionFailed(refusal)


def _arithmetic(expression: str) -> Fraction:
    def value(node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(int() | float() as number):
                return Fraction(str(number))
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return Fraction(_OPERATORS[type(sign)](value(left), value(right)))
        raise ValueError(expression)

    return value(ast.parse(expression.strip(), mode="eval").body)
