"""The user's time zone."""

from datetime import UTC, tzinfo

from argi_actions.errors import UsageError


def zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    import zoneinfo  # Only apps that give a time zone pay for the import.

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(
            f'{name!r} is not a known time zone. Use an IANA name, such as "Europe/Berlin". '
            "A system with no time zone data needs `pip install tzdata`."
        ) from None


def zone_name(zone: str | tzinfo | None) -> str | None:
    """The IANA name of a zone, checked. Sessions and runs store the name."""
    if zone is None:
        return None
    name = "UTC" if zone is UTC else getattr(zone, "key", zone)
    if not isinstance(name, str):
        raise UsageError(
            f'A time zone is an IANA name, such as "Europe/Berlin", or a ZoneInfo, not {zone!r}.'
        )
    zone_named(name)
    return name
