"""How a caller is named inside an id that is derived from a request."""


def caller_key(owner: str | None, tenant: str | None) -> object:
    """Two tenants may each have a user "ann". With no tenant, ids stay as version 0.1 derived them."""
    return owner if tenant is None else [owner, tenant]
