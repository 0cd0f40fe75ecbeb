"""Putting a run's approvals to an inline approver, within the call that reached them."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from argi_actions._sync import call_app
from argi_actions.errors import UsageError
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._views import approval_of
from argi_actions.execution._worker import Tools, Worker
from argi_actions.tools import ActionContext, Approval, Decision
from argi_actions.tools._policy import Approver
from argi_actions.tools._runtime import report_crash

# A quote that differs every time would otherwise be put to the approver for ever.
_MOST_ASKS_OF_ONE_STEP = 5
#: An inline approver's plain True, which names nobody.
UNNAMED_YES = Decision(True)


@dataclass(slots=True)
class LoadedRun:
    """A run's ledger, with what an executor has learned while it worked on the run."""

    ledger: Ledger
    #: It has the results that JSON cannot hold.
    worker: Worker | None = None
    #: The last command let the run go on.
    went_on: bool = False
    #: This executor wrote the ledger last, so its next command may use the ledger without reading it again.
    reusable: bool = False
    #: The plan was found to bind to this executor's tools.
    tools_checked: bool = False
    approvals_shown: dict[str, Approval] = field(default_factory=dict)
    #: Why the approver's answer was not taken. Steps may have run before, so the call is not refused.
    problem: str | None = None


async def ask_inline(
    approver: Approver,
    run: LoadedRun,
    decide: Callable[[LoadedRun, str, Decision], Awaitable[LoadedRun]],
    tools: Tools,
    context: ActionContext,
) -> LoadedRun:
    """Ask once about each open approval, and about those that the answers lead to."""
    asked: set[str] = set()
    times: Counter[tuple[str, str | None]] = Counter()
    while approval_id := next((key for key in run.ledger.open_approvals if key not in asked), None):
        entry = run.ledger.approvals[approval_id]
        asked.add(approval_id)
        times[entry.step_id, entry.role] += 1
        if times[entry.step_id, entry.role] > _MOST_ASKS_OF_ONE_STEP:
            run.problem = f"The quote for {entry.step_id} keeps changing."
            break
        try:
            answer = await call_app(approver, approval_of(run.ledger, approval_id, entry, tools))
        except Exception as error:
            report_crash("The approver", error, context)
            run.problem = "The approver failed, so the run still waits."
            break
        if not isinstance(answer, bool | Decision | None):
            raise UsageError(f"An approver gives True, False, None or a Decision, not {answer!r}.")
        if isinstance(answer, bool):
            answer = UNNAMED_YES if answer else Decision(False)
        if answer is not None:
            run = await decide(run, approval_id, answer)
    return run
