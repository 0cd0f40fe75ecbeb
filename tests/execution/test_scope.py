"""Scopes and sensitive values on every engine. tests/tools has the details of each."""

from typing import Annotated

from argi_actions import ActionContext, FromContext, Param, action
from tests.execution.support import approve, bind, step


def test_whoever_goes_on_with_a_run_enters_the_scope_as_its_owner(executor):
    rows = []

    def scope(context):
        yield {"db": (pending := [])}
        if "bad" in pending:
            raise OSError("The connection was lost.")
        rows.extend((context.tenant, context.owner, row) for row in pending)

    @action(approval=True, undo=lambda db: db.append("undone"))
    def save(iban: Annotated[str, Param(sensitive=True)], db: Annotated[list, FromContext()]) -> str:
        db.append(iban)
        return f"Saved {iban}."

    first, later = executor([save], scope=scope), executor([save], scope=scope)
    ann = ActionContext(owner="ann", tenant="acme")
    run = approve(later, first.execute(bind([save], step("save", iban="DE8937040044")), context=ann))
    assert "Saved **********." in run.explain() and "DE89" not in run.to_json()
    assert later.undo(run.run_id, by="mia").status == "UNDONE"
    assert approve(later, first.execute(bind([save], step("save", iban="bad")))).status == "IN_DOUBT"
    assert rows == [("acme", "ann", "DE8937040044"), ("acme", "ann", "undone")]
