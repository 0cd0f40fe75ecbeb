"""`argi runs prune`."""

import json
from datetime import UTC, datetime
from typing import Annotated

import typer

from argi_actions.cli._keys import open_records, require_existing
from argi_actions.cli._options import JsonOption, StoreOption
from argi_actions.cli._run_filters import moment_of
from argi_actions.cli._temporal_url import is_temporal
from argi_actions.errors import UsageError
from argi_actions.execution._ledger import KIND


def prune(
    older_than: Annotated[str, typer.Option(help="An age such as 90d or 12h, or an ISO date.")],
    store: StoreOption = "",
    as_json: JsonOption = False,
    app: Annotated[str | None, typer.Option("--app", hidden=True)] = None,
) -> None:
    """Remove the finished runs of every tenant that have not changed for this long. They cannot run again."""
    if is_temporal(store):
        raise UsageError("Temporal removes its own runs. Set keep_for, and the namespace's retention.")
    cutoff = moment_of("--older-than", older_than)
    if cutoff is None or (age := datetime.now(UTC) - cutoff).total_seconds() < 0:
        raise UsageError(f"--older-than must not be in the future, as {older_than!r} is.")
    require_existing(store)
    with open_records(store) as records:
        count = records.prune(KIND, older_than=age)
    print(json.dumps({"pruned": count}) if as_json else f"Finished runs removed: {count}.")
