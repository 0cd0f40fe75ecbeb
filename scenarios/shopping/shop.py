"""What a customer can ask for."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from argi_actions import ActionContext, ActionFailed, Param, action
from argi_actions.scenarios.shopping.database import Customer, Database, Order
from argi_actions.scenarios.shopping.pricing import COUPONS, OFFERS, Bill, money

RECIPES = {
    "pancakes": {"flour": 1, "milk": 1, "eggs": 2, "butter": 1},
    "carbonara": {"pasta": 1, "bacon": 1, "eggs": 3, "cheese": 1},
    "guacamole": {"avocados": 3, "limes": 1, "onions": 1, "tomatoes": 2},
}


@dataclass(frozen=True)
class Product:
    product: str
    unit: str
    price: Decimal
    in_stock: int
    offer: str | None


@dataclass(frozen=True)
class Ingredient:
    product: str
    quantity: int


@dataclass(frozen=True)
class Change:
    product: str
    before: int
    now: int
    basket_total: Decimal


@dataclass(frozen=True)
class Total:
    total: Decimal
    budget: Decimal | None


@dataclass(frozen=True)
class Setting:
    before: str | None
    now: str | None
    basket_total: Decimal


def _in_stock(self: "Shop") -> list[str]:
    return [each.product for each in self.list_products() if each.in_stock]


def _sold_here(self: "Shop") -> list[str]:
    return [each.product for each in self.list_products()]


InStock = Annotated[str, Param(ask="Which product?", choices=_in_stock)]
SoldHere = Annotated[str, Param(ask="Which product?", choices=_sold_here)]
HOW_MANY = Param(ask="How many?")
Aisle = Literal["fruit", "vegetables", "dairy", "bakery", "meat", "pantry", "drinks", "snacks"]


class Shop:
    """A grocery on SQLite, with a basket for each owner."""

    def __init__(self, database: str = ":memory:") -> None:
        self._database = Database(database)

    def _undo_change(self, result: Change, context: ActionContext) -> None:
        self._undo_changes([result], context)

    def _undo_changes(self, result: list[Change], context: ActionContext) -> None:
        with self._database.customer(context.owner) as customer:
            for change in result:
                is_as_left = customer.quantity(change.product) == change.now
                customer.withdraw_change(change.product, context.undoing, is_as_left=is_as_left)
                # By the difference, so that what was added since then is kept.
                customer.add(change.product, change.before - change.now)

    @action(
        undo=_undo_change,
        examples={
            "add 3 pears": {"product": "pears", "quantity": 3},
            "put 2 bottles of water in my cart": {"product": "water", "quantity": 2},
            "I need some rice": {"product": "rice"},
            "buy 4 cans of coke zero": {"product": "coke zero", "quantity": 4},
        },
    )
    def add_item(
        self, product: InStock, quantity: Annotated[int, Field(gt=0, le=99), HOW_MANY], context: ActionContext
    ) -> Change:
        """Add a product to the basket."""
        with self._database.customer(context.owner) as customer:
            return _change(customer, product, customer.quantity(product) + quantity, context, relative=True)

    @action(
        undo=_undo_change,
        examples={
            "change the pears to 5": {"product": "pears", "quantity": 5},
            "make it 2 lemons": {"product": "lemons", "quantity": 2},
        },
    )
    def change_quantity(
        self,
        product: SoldHere,
        quantity: Annotated[int, Field(ge=0, le=99), HOW_MANY],
        context: ActionContext,
    ) -> Change:
        """Change the quantity of a product in the basket."""
        with self._database.customer(context.owner) as customer:
            _held(customer, product)
            return _change(customer, product, quantity, context)

    @action(
        undo=_undo_change,
        examples={
            "remove the pears": {"product": "pears"},
            "take 2 lemons out of my cart": {"product": "lemons", "quantity": 2},
        },
    )
    def remove_item(
        self,
        product: SoldHere,
        context: ActionContext,
        quantity: Annotated[int | None, Field(gt=0), Param("Leave it out to remove them all")] = None,
    ) -> Change:
        """Remove a product from the basket."""
        with self._database.customer(context.owner) as customer:
            held = _held(customer, product)
            return _change(customer, product, max(held - (quantity or held), 0), context)

    @action(undo=_undo_changes, examples={"empty my cart": {}})
    def clear_basket(self, context: ActionContext) -> list[Change]:
        """Empty the basket."""
        with self._database.customer(context.owner) as customer:
            return [_change(customer, line.product, 0, context) for line in customer.bill().items]

    @action(read_only=True, examples={"what is in my basket?": {}, "show my cart": {}})
    def view_basket(self, context: ActionContext) -> Bill:
        """Show the basket."""
        with self._database.customer(context.owner) as customer:
            return customer.bill()

    @action(read_only=True, examples={"what is my total?": {}, "how much do I owe so far?": {}})
    def get_total(self, context: ActionContext) -> Total:
        """Calculate the total cost of the basket, and show the budget."""
        with self._database.customer(context.owner) as customer:
            return Total(customer.bill().total, customer.budget)

    @action(
        read_only=True,
        examples={
            "what do you sell?": {},
            "what do you have?": {},
            "what can I buy?": {},
            "what fruit do you have?": {"aisle": "fruit"},
        },
    )
    def list_products(self, aisle: Aisle | None = None) -> list[Product]:
        """List the products for sale, in the whole shop or in one aisle."""
        with self._database.transaction() as connection:
            rows = connection.execute(
                "SELECT name, unit, cents, stock FROM shop_products WHERE aisle = coalesce(?, aisle)", [aisle]
            )
            return [
                Product(name, unit, money(cents), stock, str(OFFERS[name]) if name in OFFERS else None)
                for name, unit, cents, stock in rows
            ]

    @action(
        read_only=True,
        examples={
            "how much does the cheese cost?": {"product": "cheese"},
            "do you have lemons in stock?": {"product": "lemons"},
        },
    )
    def check_price(self, product: SoldHere) -> Product:
        """Look up the price and stock of a product."""
        return {each.product: each for each in self.list_products()}[product]

    @action(read_only=True, examples={"what is on offer today?": {}, "any special deals?": {}})
    def list_offers(self) -> list[Product]:
        """List the special offers."""
        return [each for each in self.list_products() if each.offer]

    @action(
        read_only=True,
        examples={
            "show the recipe for pancakes": {"dish": "pancakes"},
            "what do I need for carbonara?": {"dish": "carbonara"},
            "how do I make guacamole?": {"dish": "guacamole"},
        },
    )
    def list_ingredients(
        self, dish: Annotated[str, Param(ask="Which dish?", choices=list(RECIPES))]
    ) -> list[Ingredient]:
        """List the ingredients of a dish. To buy them, add each one to the basket."""
        return [Ingredient(product, quantity) for product, quantity in RECIPES[dish].items()]

    def _undo_coupon(self, result: Setting, context: ActionContext) -> None:
        with self._database.customer(context.owner) as customer:
            customer.withdraw_change("coupon", context.undoing, is_as_left=customer.coupon == result.now)
            customer.coupon = result.before
            customer.save()

    @action(undo=_undo_coupon, examples={"use coupon SPRING5": {"code": "SPRING5"}})
    def apply_coupon(
        self, code: Annotated[str, Param(ask="What is the code?", grounded=True)], context: ActionContext
    ) -> Setting:
        """Apply a coupon or discount code to the basket."""
        # Codes are not `choices`: the model and the questions would give them away.
        if (code := code.strip().upper()) not in COUPONS:
            raise ActionFailed("That coupon code is not valid.")
        with self._database.customer(context.owner) as customer:
            before, customer.coupon = customer.coupon, code
            customer.note_change("coupon", context.idempotency_key)
            customer.save()
            return Setting(before, code, customer.bill().total)

    def _undo_budget(self, result: Setting, context: ActionContext) -> None:
        with self._database.customer(context.owner) as customer:
            customer.withdraw_change("budget", context.undoing, is_as_left=str(customer.budget) == result.now)
            customer.budget = None if result.before is None else Decimal(result.before)
            customer.save()

    @action(
        undo=_undo_budget,
        examples={"set my budget to $40": {"amount": 40}, "my budget is 25": {"amount": 25}},
    )
    def set_budget(
        self,
        amount: Annotated[float, Field(ge=0.01, le=100_000), Param(ask="How many dollars?", grounded=True)],
        context: ActionContext,
    ) -> Setting:
        """Set a budget in dollars, which the basket may not exceed."""
        with self._database.customer(context.owner) as customer:
            before, customer.budget = customer.budget, money(round(amount * 100))
            customer.note_change("budget", context.idempotency_key)
            customer.save()
            return Setting(
                None if before is None else str(before), str(customer.budget), customer.bill().total
            )

    def _quote(self, context: ActionContext) -> Bill:
        # The lines too, so that swapping goods for others of the same price asks again.
        with self._database.customer(context.owner) as customer:
            return customer.payable_bill()

    def _refund(self, result: Order, context: ActionContext) -> None:
        with self._database.customer(context.owner) as customer:
            customer.refund(result.order)

    @action(
        approval=True,
        quote=_quote,
        undo=_refund,
        idempotent=True,
        examples={
            "check out": {},
            "pay now": {},
            "place my order": {},
            "finish my order": {},
            "confirm the order": {},
            "complete my purchase": {},
        },
    )
    def checkout(self, context: ActionContext) -> Order:
        """Pay for the basket."""
        with self._database.customer(context.owner) as customer:
            return customer.pay(context.idempotency_key)

    @action(read_only=True, examples={"show my past orders": {}})
    def list_orders(self, context: ActionContext) -> list[Order]:
        """List the orders placed so far."""
        with self._database.customer(context.owner) as customer:
            return customer.orders()


def _held(customer: Customer, product: str) -> int:
    if not (quantity := customer.quantity(product)):
        raise ActionFailed(f"Your basket has no {product}.")
    return quantity


def _change(
    customer: Customer, product: str, quantity: int, context: ActionContext, relative: bool = False
) -> Change:
    before = customer.quantity(product)
    customer.add(product, quantity - before)
    customer.note_change(product, context.idempotency_key, relative=relative)
    if quantity > before:
        customer.check_stock(product)
        customer.check_budget()
    return Change(product, before, quantity, customer.bill().total)
