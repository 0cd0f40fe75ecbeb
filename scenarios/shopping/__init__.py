"""A little grocery on SQLite: `argi chat shopping`."""

from argi_actions import Persona
from argi_actions.conversation import App
from argi_actions.scenarios._files import database_for
from argi_actions.scenarios.shopping.shop import Shop

__all__ = ["Shop", "create_app"]


def create_app(store_url: str = "memory://") -> App:
    """The shop, whose data lasts as long as the sessions and runs at `store_url` do."""
    return App(
        [Shop(database_for(store_url, "shop.db"))],
        name="shopping",
        persona=Persona(name="Sam", role="the assistant of a small grocery, whose prices are in dollars"),
        examples=["what fruit do you have?", "add 3 pears and some milk", "show my basket", "check out"],
    )
