"""Reads and writes the files in recorded/."""

import gzip
import json
from pathlib import Path

FOLDER = Path(__file__).with_name("recorded")


def read(name):
    return json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))


def write(name, data):
    (FOLDER / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(data, indent=1).encode(), mtime=0))
