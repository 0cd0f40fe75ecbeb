"""Bundles of measurements: the samples, and those that users load."""

import dataclasses
import itertools
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ValidationError

from argi_actions import ActionFailed, Param, PendingParam, Plan, action
from argi_actions._text import quoted
from argi_actions.scenarios.stats_app.loading import read_measurements
from argi_actions.scenarios.stats_app.numerals import DecimalMark
from argi_actions.scenarios.stats_app.spc import Measurement

SAMPLES = Path(__file__).parent / "samples"
_LARGEST_FILE = 2_000_000

Table = list[dict[str, Any]]


def _bundle_names(self: Any) -> list[str]:
    return list(self.bundles.names())


def _measurement_names(self: Any) -> list[str]:
    return sorted({each.name for measurements in self.bundles.readable().values() for each in measurements})


# For the actions of any object that has `bundles`.
BundleName = Annotated[
    str, Param("A bundle of measurements.", ask="Which bundle?", choices=_bundle_names, grounded=True)
]
MeasurementName = Annotated[
    str | None, Param("One measurement of the bundle.", ask="Which measurement?", choices=_measurement_names)
]
Limit = Annotated[float, Param(ask="What is the limit?", grounded=True)]


class _Saved(BaseModel):
    version: Literal[1]
    measurements: list[Measurement]


@dataclass(frozen=True)
class Loaded:
    bundle: str
    columns: list[str]
    rows: list[list[Any]]
    notes: list[str]


def slug(text: str) -> str:
    """A name that is safe as part of a file's name."""
    return re.sub(r"\W+", "-", text.casefold())[:50].strip("-") or "data"


class Bundles:
    """Loaded bundles are kept under `output`. With a `data` folder, no file outside it is read."""

    def __init__(self, output: str | Path, data: str | Path | None = None) -> None:
        self.output = Path(output).resolve()
        self._data = None if data is None else Path(data).resolve()
        self._folder = self.output / "bundles"
        self._changing = threading.Lock()

    @property
    def bundles(self) -> "Bundles":
        return self

    @action(read_only=True, examples={"which bundles are there?": {}, "what data do you have?": {}})
    def list_bundles(self) -> Table:
        """List the bundles, with their measurements and specification limits."""
        return [{"bundle": name, **_describe(m)} for name, found in self.readable().items() for m in found]

    @action(
        idempotent=True,
        examples={
            "load rings.csv": {"file": "rings.csv"},
            "import data/pins.csv with decimal comma": {"file": "data/pins.csv", "decimal": "comma"},
        },
    )
    def load_csv(
        self,
        file: Annotated[str, Param("The path of the file.", ask="Which CSV file?", grounded=True)],
        decimal: Annotated[
            DecimalMark | None, Param("The decimal mark, if the user says.", grounded=True)
        ] = None,
    ) -> Loaded:
        """Load the user's CSV file as a bundle, which takes the file's name."""
        measurements, notes = read_measurements(self._read(file), decimal)
        name = slug(Path(file).stem)
        if name in self.names():
            notes.append(f"It replaces the earlier bundle {name} and its limits.")
        self._save(name, measurements)
        table = [_describe(measurement) for measurement in measurements]
        return Loaded(name, list(table[0]), [list(row.values()) for row in table], notes)

    @action(idempotent=True, examples={"set the LSL of coating to 18": {"bundle": "coating", "limit": 18}})
    def set_lower_limit(self, bundle: BundleName, limit: Limit, measurement: MeasurementName = None) -> Table:
        """Set the lower specification limit (LSL) of a measurement."""
        return self._change(bundle, measurement, lsl=limit)

    @action(idempotent=True, examples={"set the USL of coating to 28": {"bundle": "coating", "limit": 28}})
    def set_upper_limit(self, bundle: BundleName, limit: Limit, measurement: MeasurementName = None) -> Table:
        """Set the upper specification limit (USL) of a measurement."""
        return self._change(bundle, measurement, usl=limit)

    def names(self) -> dict[str, Path]:
        return {
            path.stem: path for path in [*sorted(SAMPLES.glob("*.csv")), *sorted(self._folder.glob("*.json"))]
        }

    def readable(self) -> dict[str, list[Measurement]]:
        """One damaged bundle must not put the others out of reach."""
        found = {}
        for name in self.names():
            with suppress(ActionFailed):
                found[name] = self.get(name)
        return found

    def get(self, bundle: str, measurement: str | None = None) -> list[Measurement]:
        """The bundle's measurements, or only the one that is named."""
        path = self.names().get(bundle)
        if path is None:
            raise ActionFailed(f"There is no bundle {quoted(bundle)}. There are: {', '.join(self.names())}.")
        if path.suffix == ".csv":
            found, _ = read_measurements(path.read_bytes())
        else:
            try:
                found = _Saved.model_validate_json(path.read_bytes()).measurements
            except ValidationError:
                raise ActionFailed(
                    f"{path.name} is damaged, or from a newer release. Load its CSV again."
                ) from None
        chosen = [
            each for each in found if measurement is None or each.name.casefold() == measurement.casefold()
        ]
        if not chosen:
            raise ActionFailed(f"{bundle} has no {quoted(measurement)}. It has: {_listed(found)}.")
        return chosen

    def one(self, bundle: str, measurement: str | None) -> Measurement:
        found = self.get(bundle, measurement)
        if len(found) > 1:
            raise ActionFailed(f"{bundle} has several measurements. Ask again for one of: {_listed(found)}.")
        return found[0]

    def asks_for_measurement(self, *actions: str) -> Callable[[Plan], Iterator[PendingParam]]:
        """A validator for actions that need one measurement. It asks which, if the bundle has several."""

        def questions(plan: Plan) -> Iterator[PendingParam]:
            # A bundle that the plan itself loads is not known yet.
            for step in itertools.takewhile(lambda step: step.action != "load_csv", plan.calls):
                if step.action not in actions:
                    continue
                try:
                    names = [each.name for each in self.get(str(step.args["bundle"]))]
                except ActionFailed:  # The step says so when it runs.
                    continue
                given = step.args.get("measurement")
                is_missing = given is None and len(names) > 1
                if is_missing or (isinstance(given, str) and names and given not in names):
                    yield PendingParam(step.id, "measurement", "Which measurement?", choices=names)

        return questions

    def new_path(self, name: str, suffix: str = "") -> Path:
        """A new file under `output`, or with no suffix a folder. An earlier one may hold edits, so it stays."""
        self.output.mkdir(parents=True, exist_ok=True)
        create = Path.touch if suffix else Path.mkdir
        for number in itertools.count(1):
            path = self.output / f"{slug(name)}{f'-{number}' * (number > 1)}{suffix}"
            with suppress(FileExistsError):
                create(path, exist_ok=False)
                break
        return path

    def write(self, name: str, suffix: str, content: bytes) -> Path:
        path = self.new_path(name, suffix)
        path.write_bytes(content)
        return path

    def _read(self, file: str) -> bytes:
        if Path(file).suffix.lower() not in (".csv", ".tsv", ".txt"):
            raise ActionFailed(f"{quoted(file)} is not a .csv, .tsv or .txt file. Save it as CSV.")
        try:
            path = Path(self._data or "", os.path.expanduser(file)).resolve()
            if self._data and not path.is_relative_to(self._data):
                raise ActionFailed(f"{quoted(file)} is outside the data folder. Copy it there first.")
            if not path.is_file():
                raise ActionFailed(f"There is no file {quoted(file)}.")
            if path.stat().st_size > _LARGEST_FILE:
                raise ActionFailed(
                    f"{quoted(file)} is over {_LARGEST_FILE // 10**6} MB. Load a shorter period."
                )
            return path.read_bytes()
        except (OSError, ValueError):
            raise ActionFailed(f"{quoted(file)} cannot be read. Check its name and permissions.") from None

    def _change(self, bundle: str, measurement: str | None, **limit: Any) -> Table:
        with self._changing:
            old = self.one(bundle, measurement)
            new = dataclasses.replace(old, **limit)
            self._save(bundle, [new if each == old else each for each in self.get(bundle)])
        return [_describe(new)]

    def _save(self, name: str, measurements: list[Measurement]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(_Saved(version=1, measurements=measurements).model_dump_json().encode())
        os.replace(file.name, self._folder / f"{name}.json")


def _listed(measurements: list[Measurement]) -> str:
    return ", ".join(quoted(each.name) for each in measurements)


def _describe(measurement: Measurement) -> dict[str, Any]:
    return {
        "measurement": measurement.name,
        "unit": measurement.unit,
        "values": len(measurement.points),
        "subgroups": len(dict(measurement.points)),
        "lsl": measurement.lsl,
        "usl": measurement.usl,
    }
