"""A context's tenant, locale, zone and clock."""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from argi_actions import ActionContext, UsageError, action
from argi_actions.tools import Tool

NOON = datetime(2026, 7, 1, 12, tzinfo=UTC)


def test_now_is_in_the_users_zone():
    assert ActionContext(timezone="Asia/Tokyo", now=NOON).now.isoformat() == "2026-07-01T21:00:00+09:00"
    naive = ActionContext(timezone=ZoneInfo("Europe/Berlin"), now=datetime(2026, 7, 1, 12))
    assert (naive.timezone, naive.now.isoformat()) == ("Europe/Berlin", "2026-07-01T12:00:00+02:00")
    assert abs(ActionContext().now - datetime.now(UTC)) < timedelta(minutes=1)


def test_a_copy_keeps_all_that_is_not_replaced():
    context = ActionContext({"a": 1}, owner="ann", tenant="acme", locale="de", timezone="UTC", now=NOON)
    copy = context.replace({}, owner=None)
    assert (dict(copy), copy.owner, copy.tenant, copy.locale, copy.now) == ({}, None, "acme", "de", NOON)
    assert dict(context.replace(locale="fr")) == {"a": 1}


@pytest.mark.parametrize(
    "bad",
    [
        {"tenant": ""},
        {"tenant": 7},
        {"locale": "de,en;q=0.8"},
        {"timezone": "Mars/Base"},
        {"timezone": "Europe"},
        {"timezone": ""},
        {"timezone": timezone(timedelta(hours=2))},
        {"now": "today"},
    ],
)
def test_a_bad_setting_is_refused_at_once(bad):
    with pytest.raises(UsageError):
        ActionContext(**bad)


def test_roles_and_trust_are_in_the_fingerprint_and_wording_is_not():
    def fingerprint(**options):
        return Tool.from_function(action(lambda: 1, name="pay", **options)).fingerprint

    assert fingerprint(summary="Pay") == fingerprint() != fingerprint(untrusted=True)
    assert fingerprint(approval=["a"]) == fingerprint(approval="a") != fingerprint(approval=["a", "b"])
    for roles in ([], ["a", "a"], ["a", 1]):
        with pytest.raises(UsageError, match="different roles"):
            fingerprint(approval=roles)
