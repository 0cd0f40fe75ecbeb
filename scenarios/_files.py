"""Where an example app keeps its own tables."""


def database_for(store_url: str, otherwise: str) -> str:
    """The SQLite path that lasts as long as the store does: memory, the store's own file, or `otherwise`."""
    if store_url.startswith("memory://"):
        return ":memory:"
    return store_url.removeprefix("sqlite:///") if store_url.startswith("sqlite:///") else otherwise
