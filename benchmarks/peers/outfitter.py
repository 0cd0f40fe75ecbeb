"""An outdoor shop in the manner of tau-bench retail: a request names no id, so each write needs a search."""

import copy
import itertools
from typing import Any, Literal

from typing_extensions import TypedDict

POLICY = """You are the assistant of an outdoor shop. Identify the customer by e-mail, and act only on their own orders.
A pending order can be cancelled, or have its address or payment method changed. A shipped order cannot be changed.
An item of a delivered order can be returned, or exchanged for a variant of the same product that is in stock.
A refund or a price difference goes to the payment method of the order, unless the customer names another of theirs.
Never invent an id or a price. Hand over to a person only if the request cannot be met with these tools."""

Size = Literal["S", "M", "L", "one size"]


class PaymentMethod(TypedDict):
    id: str
    kind: Literal["card", "gift card"]


class Customer(TypedDict):
    id: str
    name: str
    address: str
    payment_methods: list[PaymentMethod]
    order_ids: list[str]


class Item(TypedDict):
    id: str
    product_id: str
    name: str
    colour: str
    size: Size
    price: float


class Order(TypedDict):
    id: str
    status: Literal["pending", "shipped", "delivered", "cancelled"]
    placed: str
    address: str
    payment_method_id: str
    items: list[Item]


class Variant(TypedDict):
    id: str
    colour: str
    size: Size
    price: float
    in_stock: bool


class Product(TypedDict):
    id: str
    name: str
    variants: list[Variant]


class Confirmation(TypedDict):
    order_id: str
    refund: float


def _product(number: int, name: str, price: float, sizes: tuple[Size, ...] = ("one size",)) -> Product:
    kinds = itertools.product(("Black", "Moss green", "Pine green"), sizes)
    variants = [
        Variant(id=f"V{number}{n:02}", colour=colour, size=size, price=price + 2 * n, in_stock=n != 5)
        for n, (colour, size) in enumerate(kinds)
    ]
    return Product(id=f"P{number}00", name=name, variants=variants)


_PRODUCTS = {
    product["id"]: product
    for product in (
        _product(11, "Rain jacket", 120, ("S", "M", "L")),
        _product(12, "Wool socks", 14, ("S", "M", "L")),
        _product(13, "Vacuum flask", 29),
        _product(14, "Head torch", 35),
        _product(15, "Trail mug", 9),
        _product(16, "Day pack", 64),
        _product(17, "Sleeping mat", 78),
    )
}
_HOME, _OFFICE = "4 Tarn Road, Kendal", "90 Mill Street, Leeds"


def _order(number: int, status: Any, address: str, *bought: tuple[str, int]) -> Order:
    items = []
    for line, (product_id, index) in enumerate(bought):
        product = _PRODUCTS[product_id]
        variant = product["variants"][index]
        items.append(
            Item(
                id=f"I{number}0{line}0",
                product_id=product_id,
                name=product["name"],
                colour=variant["colour"],
                size=variant["size"],
                price=variant["price"],
            )
        )
    return Order(
        id=f"W{number}000",
        status=status,
        placed=f"2026-0{number}-11",
        address=address,
        payment_method_id="M7001",
        items=items,
    )


_ORDERS = [
    _order(1, "delivered", _HOME, ("P1300", 0), ("P1500", 1), ("P1200", 4)),
    _order(2, "delivered", _HOME, ("P1100", 1), ("P1400", 0)),
    _order(3, "shipped", _OFFICE, ("P1700", 2)),
    _order(4, "pending", _OFFICE, ("P1600", 1), ("P1200", 1)),
    _order(5, "pending", _HOME, ("P1400", 2)),
    _order(6, "pending", _OFFICE, ("P1500", 0)),
]
_CUSTOMER = Customer(
    id="C3001",
    name="Ines Okafor",
    address=_HOME,
    payment_methods=[PaymentMethod(id="M7001", kind="card"), PaymentMethod(id="M7002", kind="gift card")],
    order_ids=[order["id"] for order in _ORDERS],
)
EMAIL = "ines@okafor.test"

#: The shop's state is its fixed records and these changes to them.
changes: list[tuple[str, ...]] = []


def _change(what: str, order_id: str, status: str, *details: str) -> Order:
    (order,) = (order for order in _ORDERS if order["id"] == order_id and order["status"] == status)
    changes.append((what, order_id, *details))
    return order


def _price(order: Order, item_id: str) -> float:
    return next(item["price"] for item in order["items"] if item["id"] == item_id)


async def find_customer(email: str) -> Customer:
    """Find a customer by e-mail address, with their payment methods and the ids of their orders."""
    return copy.deepcopy({EMAIL: _CUSTOMER}[email])


async def get_order(order_id: str) -> Order:
    """Get an order's status, address, payment method and items."""
    return copy.deepcopy(next(order for order in _ORDERS if order["id"] == order_id))


async def get_product(product_id: str) -> Product:
    """Get a product's variants, with their prices and stock."""
    return copy.deepcopy(_PRODUCTS[product_id])


async def list_products() -> dict[str, str]:
    """List the id of every product, by its name."""
    return {product["name"]: product["id"] for product in _PRODUCTS.values()}


async def cancel_order(order_id: str, reason: Literal["no longer needed", "mistake"]) -> Confirmation:
    """Cancel a pending order, and refund it."""
    order = _change("cancel", order_id, "pending", reason)
    return Confirmation(order_id=order_id, refund=sum(item["price"] for item in order["items"]))


async def change_order_address(order_id: str, address: str) -> Confirmation:
    """Send a pending order to another address."""
    _change("redirect", order_id, "pending", address)
    return Confirmation(order_id=order_id, refund=0)


async def change_order_payment(order_id: str, payment_method_id: str) -> Confirmation:
    """Pay for a pending order with another payment method."""
    _change("repay", order_id, "pending", payment_method_id)
    return Confirmation(order_id=order_id, refund=0)


async def return_item(order_id: str, item_id: str, payment_method_id: str) -> Confirmation:
    """Book the return of an item of a delivered order, with a refund to the payment method."""
    order = _change("return", order_id, "delivered", item_id, payment_method_id)
    return Confirmation(order_id=order_id, refund=_price(order, item_id))


async def exchange_item(order_id: str, item_id: str, variant_id: str, payment_method_id: str) -> Confirmation:
    """Exchange an item of a delivered order for another variant. The payment method settles the difference."""
    order = _change("exchange", order_id, "delivered", item_id, variant_id, payment_method_id)
    new = next(v for product in _PRODUCTS.values() for v in product["variants"] if v["id"] == variant_id)
    return Confirmation(order_id=order_id, refund=_price(order, item_id) - new["price"])


async def hand_over(summary: str) -> str:
    """Hand the customer over to a person."""
    changes.append(("hand over", summary))
    return "A person will take over."


READS = (find_customer, get_order, get_product, list_products)
FUNCTIONS = (
    *READS,
    cancel_order,
    change_order_address,
    change_order_payment,
    return_item,
    exchange_item,
    hand_over,
)
