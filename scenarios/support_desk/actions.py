"""What a member of the support staff can ask for."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from argi_actions import ActionFailed, Param, action
from argi_actions.scenarios.support_desk.records import (
    SAMPLE,
    Customer,
    Database,
    Item,
    Mail,
    Order,
    Product,
    Records,
    Status,
    Ticket,
)

LARGEST_REFUND_WITHOUT_APPROVAL = 100

OrderId = Annotated[int, Param("The order's number", ask="Which order?", grounded=True)]
CustomerId = Annotated[int, Param("The customer's number", ask="Which customer?", grounded=True)]
ItemId = Annotated[int, Param("The id of an item in the order", ask="Which item?", grounded=True)]
Amount = Annotated[Decimal, Field(gt=0, decimal_places=2), Param(ask="How much?", grounded=True)]


def _approvers(amount: Decimal) -> list[str] | bool:
    return ["manager", "finance"] if amount > LARGEST_REFUND_WITHOUT_APPROVAL else False


class SupportDesk:
    """The support desk of a shop for home goods."""

    def __init__(self, database: str = ":memory:") -> None:
        self._database = Database(database)

    @action(
        read_only=True,
        examples={"find the customer Maria": {"name": "Maria"}, "search for Tom Reed": {"name": "Tom Reed"}},
    )
    def find_customers(self, name: Annotated[str, Param(ask="What is their name?")]) -> list[Customer]:
        """Find customers by whole words of their name, or by email address. Several may share a name."""
        words = set(name.casefold().split())
        return [c for c in SAMPLE.customers if words and words <= {*c.name.casefold().split(), c.email}]

    @action(read_only=True, examples={"list the orders of customer 7": {"customer_id": 7}})
    def list_orders(self, customer_id: CustomerId) -> list[Order]:
        """List a customer's orders, the oldest first."""
        _customer(customer_id)
        return [self.get_order(each.id) for each in SAMPLE.orders if each.customer_id == customer_id]

    @action(
        read_only=True,
        examples={"show order 2040": {"order_id": 2040}, "where is order 2041?": {"order_id": 2041}},
    )
    def get_order(self, order_id: OrderId) -> Order:
        """Show one order, with its status and items."""
        with self._database.transaction() as records:
            return records.order(order_id)

    @action(read_only=True, examples={"show product 70": {"product_id": 70}})
    def get_product(self, product_id: Annotated[int, Param(ask="Which product?")]) -> Product:
        """Show a product's variants, with their prices and stock."""
        for product in SAMPLE.products:
            if product.id == product_id:
                return product
        raise ActionFailed(f"There is no product {product_id}.")

    @action(read_only=True, untrusted=True, examples={"read the inbox": {}, "is there any new mail?": {}})
    def read_inbox(self) -> list[Mail]:
        """Read the incoming mail."""
        return list(SAMPLE.inbox)

    def _withdraw(self, result: Ticket) -> None:
        with self._database.transaction() as records:
            records.withdraw(result)

    @action(
        summary="Cancel order {order_id}", undo=_withdraw, examples={"cancel order 2040": {"order_id": 2040}}
    )
    def cancel_order(self, order_id: OrderId) -> Ticket:
        """Cancel a pending order. It has not been charged yet, so it needs no refund."""
        with self._database.transaction() as records:
            _order(records, order_id, "pending")
            return records.add("cancellation", order_id)

    @action(
        summary="Deliver order {order_id} to {address}",
        undo=_withdraw,
        examples={
            'change the address of order 2040 to "5 Elm Road, Bath"': {
                "order_id": 2040,
                "address": "5 Elm Road, Bath",
            }
        },
    )
    def change_address(
        self, order_id: OrderId, address: Annotated[str, Param(ask="To which address?", grounded=True)]
    ) -> Ticket:
        """Change the delivery address of a pending order."""
        with self._database.transaction() as records:
            _order(records, order_id, "pending")
            return records.add("address", order_id, address)

    @action(
        summary="Take back from order {order_id}: {item_id:label}",
        undo=_withdraw,
        examples={"return item 705 from order 2040": {"order_id": 2040, "item_id": 705}},
    )
    def return_item(self, order_id: OrderId, item_id: ItemId) -> Ticket:
        """Book the return of a delivered item. This pays nothing back."""
        with self._database.transaction() as records:
            _kept_item(records, order_id, item_id)
            return records.add("return", order_id, item_id)

    @action(summary="Order {order_id}: exchange {item_id:label} for {new_item_id:label}", undo=_withdraw)
    def exchange_item(
        self,
        order_id: OrderId,
        item_id: ItemId,
        new_item_id: Annotated[int, Param("A variant's id", ask="For which variant?", grounded=True)],
    ) -> Ticket:
        """Exchange a delivered item for a variant of the same product that is in stock."""
        with self._database.transaction() as records:
            product = self.get_product(_kept_item(records, order_id, item_id).product_id)
            if not any(variant.id == new_item_id and variant.in_stock for variant in product.variants):
                raise ActionFailed(f"{new_item_id} is not a {product.name} that is in stock.")
            return records.add("exchange", order_id, item_id, new_item_id)

    @action(
        summary="Refund ${amount:.2f} on order {order_id}",
        approval=_approvers,
        examples={
            "refund $15 on order 2040": {"order_id": 2040, "amount": 15},
            "refund order 2041": {"order_id": 2041},
        },
    )
    def refund(self, order_id: OrderId, amount: Amount) -> Ticket:
        """Pay money back on a delivered order."""
        with self._database.transaction() as records:
            order = _order(records, order_id, "delivered")
            if amount > (left := order.total - order.refunded):
                raise ActionFailed(f"Only ${left} of order {order_id} is left to refund.")
            return records.add("refund", order_id, amount)

    @action(summary="Write to {customer_id:label}: {text}")
    def write_to_customer(
        self, customer_id: CustomerId, text: Annotated[str, Param(ask="What should it say?")]
    ) -> Ticket:
        """Send a customer a message."""
        with self._database.transaction() as records:
            return records.add("mail", _customer(customer_id).id, text)


def _customer(customer_id: int) -> Customer:
    for customer in SAMPLE.customers:
        if customer.id == customer_id:
            return customer
    raise ActionFailed(f"There is no customer {customer_id}.")


def _order(records: Records, order_id: int, status: Status) -> Order:
    order = records.order(order_id)
    if order.status != status:
        raise ActionFailed(f"Order {order_id} is {order.status}, and this needs one that is {status}.")
    return order


def _kept_item(records: Records, order_id: int, item_id: int) -> Item:
    for item in _order(records, order_id, "delivered").items:
        if item.id == item_id and not item.sent_back:
            return item
    raise ActionFailed(f"Order {order_id} has no item {item_id} that could still be sent back.")
