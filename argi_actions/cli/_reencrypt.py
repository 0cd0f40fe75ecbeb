"""`argi reencrypt`."""

from argi_actions._sync import run_sync
from argi_actions.cli._keys import open_records, require_existing
from argi_actions.cli._options import StoreOption
from argi_actions.cli._temporal_url import records_url
from argi_actions.execution._sweep import index_older_runs


def command(store: StoreOption = "") -> None:
    """Encrypt every record with the first key in ARGI_KEYS. The app may go on running, and a repeat is safe."""
    require_existing(records_url(store))
    with open_records(store) as records:
        count = records.reencrypt()
        run_sync(index_older_runs(records))
    print(f"Records encrypted with the first key: {count}. The store no longer needs any other key.")
