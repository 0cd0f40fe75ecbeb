import pytest

from argi_actions import ActionContext
from argi_actions.storage import Record
from argi_actions.tools._ownership import Caller


@pytest.mark.parametrize(
    ("caller", "owner", "sees", "may_join"),
    [
        ("ann", "ann", True, True),
        ("ann", "bob", False, False),
        ("ann", None, False, True),
        (None, "ann", True, False),
        (None, None, True, True),
    ],
)
def test_who_reaches_a_record(caller, owner, sees, may_join):
    who, record = Caller.of(ActionContext(owner=caller)), Record("run", "a", {}, owner=owner)
    assert (who.sees(record), who.may_join(record)) == (sees, may_join)


@pytest.mark.parametrize("context", [{"owner": "bob"}, ActionContext({"owner": "bob"})])
def test_an_owner_given_as_a_value_is_warned_of(context):
    with pytest.warns(UserWarning, match="owner="):
        assert Caller.of(context).owner is None


def test_a_value_named_owner_is_fine_beside_a_real_owner(recwarn):
    assert Caller.of(ActionContext({"owner": "octocat"}, owner="ann")).owner == "ann"
    assert not recwarn
