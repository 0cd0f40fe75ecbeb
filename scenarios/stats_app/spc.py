"""Statistical process control: Shewhart charts, capability indices, and a readiness verdict."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import NormalDist, fmean, median, stdev
from typing import NamedTuple

from argi_actions import ActionFailed
from argi_actions._text import quoted

FEWEST_VALUES = 50
LEAST_INDEX = 1.33
LEAST_NORMALITY = 0.05
RUN_LENGTH = 9

# The mean (d2) and the standard deviation (d3) of the range of n standard normal values.
RANGE_CONSTANTS = {
    2: (1.128, 0.8525), 3: (1.693, 0.8884), 4: (2.059, 0.8798), 5: (2.326, 0.8641),
    6: (2.534, 0.8480), 7: (2.704, 0.8332), 8: (2.847, 0.8198), 9: (2.970, 0.8078),
    10: (3.078, 0.7971), 11: (3.173, 0.7873), 12: (3.258, 0.7785), 13: (3.336, 0.7704),
    14: (3.407, 0.7630), 15: (3.472, 0.7562), 16: (3.532, 0.7499), 17: (3.588, 0.7441),
    18: (3.640, 0.7386), 19: (3.689, 0.7335), 20: (3.735, 0.7287), 21: (3.778, 0.7242),
    22: (3.819, 0.7199), 23: (3.858, 0.7159), 24: (3.895, 0.7121), 25: (3.931, 0.7084),
}  # fmt: skip


@dataclass(frozen=True)
class Measurement:
    """One characteristic of a part. `points` are (subgroup, value), in the order of production."""

    name: str
    points: list[tuple[str, float]]
    unit: str = ""
    lsl: float | None = None
    usl: float | None = None

    def __post_init__(self) -> None:
        if len(self.points) < 2:
            raise ActionFailed(f"{quoted(self.name)} needs at least two values.")
        if self.lsl is not None and self.usl is not None and self.lsl >= self.usl:
            raise ActionFailed(
                f"The lower limit of {quoted(self.name)}, {self.lsl:g}, must be below its upper limit, {self.usl:g}."
            )

    @property
    def values(self) -> list[float]:
        return [value for _, value in self.points]


class Point(NamedTuple):
    """A point on a chart. Each has its own limits, since subgroups may differ in size."""

    position: int
    label: str
    value: float
    lcl: float
    centre: float
    ucl: float


class Signal(NamedTuple):
    point: Point
    rule: str


@dataclass(frozen=True)
class Chart:
    """Means and ranges of subgroups, or else individual values and moving ranges."""

    subgrouped: bool
    sigma: float
    location: list[Point]
    spread: list[Point]

    @property
    def location_signals(self) -> list[Signal]:
        signals = _beyond_limits(self.location, "beyond a control limit")
        for side, run in groupby(self.location, lambda p: (p.value > p.centre) - (p.value < p.centre)):
            if side:
                signals += [
                    Signal(p, f"{RUN_LENGTH} in a row on one side") for p in list(run)[RUN_LENGTH - 1 :]
                ]
        return sorted(signals)

    @property
    def spread_signals(self) -> list[Signal]:
        return _beyond_limits(self.spread, "range beyond a control limit")

    @property
    def signals(self) -> list[Signal]:
        return sorted(self.location_signals + self.spread_signals)

    @property
    def points_out_of_control(self) -> int:
        return len({signal.point.position for signal in self.signals})


def _beyond_limits(points: list[Point], rule: str) -> list[Signal]:
    return [Signal(point, rule) for point in points if not point.lcl <= point.value <= point.ucl]


def control_chart(measurement: Measurement) -> Chart:
    by_label = defaultdict(list)
    for label, value in measurement.points:
        by_label[label].append(value)
    sizes = [len(values) for values in by_label.values()]
    subgrouped = len(sizes) > 1 and median(sizes) >= 2 and max(sizes) in RANGE_CONSTANTS
    if subgrouped:
        groups = list(by_label.items())
        spans = [(at, label, values) for at, (label, values) in enumerate(groups) if len(values) > 1]
    else:
        groups = [(label, [value]) for label, value in measurement.points]
        spans = [(at, label, a + b) for at, ((_, a), (label, b)) in enumerate(pairwise(groups), 1)]
    sigma = fmean((max(values) - min(values)) / RANGE_CONSTANTS[len(values)][0] for *_, values in spans)
    if sigma == 0:
        raise ActionFailed(
            f"{quoted(measurement.name)} does not vary{' within its subgroups' * subgrouped}, so it has no "
            "control limits. Measure it with a finer gauge."
        )
    centre = fmean(measurement.values)
    location, spread = [], []
    for at, (label, values) in enumerate(groups):
        margin = 3 * sigma / math.sqrt(len(values))
        location.append(Point(at, label, fmean(values), centre - margin, centre, centre + margin))
    for at, label, values in spans:
        d2, d3 = RANGE_CONSTANTS[len(values)]
        limits = max(d2 - 3 * d3, 0) * sigma, d2 * sigma, (d2 + 3 * d3) * sigma
        spread.append(Point(at, label, max(values) - min(values), *limits))
    return Chart(subgrouped, sigma, location, spread)


@dataclass(frozen=True)
class Capability:
    """Cp and Cpk use the variation within subgroups, Pp and Ppk all of it. One limit gives no Cp or Pp."""

    mean: float
    sigma_within: float
    sigma_overall: float
    cp: float | None
    cpk: float
    cpk_interval: tuple[float, float]
    pp: float | None
    ppk: float
    outside: int


def capability(measurement: Measurement) -> Capability:
    lower = -math.inf if measurement.lsl is None else measurement.lsl
    upper = math.inf if measurement.usl is None else measurement.usl
    values = measurement.values
    mean, within, overall = fmean(values), control_chart(measurement).sigma, stdev(values)
    room, width = min(upper - mean, mean - lower), upper - lower
    if math.isinf(room):
        raise ActionFailed(
            f"{quoted(measurement.name)} has no specification limits. Set its lower or upper limit, or add "
            "the columns lsl and usl to the file."
        )
    cpk = room / (3 * within)
    # Bissell's approximation of the 95% confidence interval.
    margin = NormalDist().inv_cdf(0.975) * math.sqrt(1 / (9 * len(values)) + cpk**2 / (2 * len(values) - 2))
    return Capability(
        mean=mean,
        sigma_within=within,
        sigma_overall=overall,
        cp=width / (6 * within) if math.isfinite(width) else None,
        cpk=cpk,
        cpk_interval=(cpk - margin, cpk + margin),
        pp=width / (6 * overall) if math.isfinite(width) else None,
        ppk=room / (3 * overall),
        outside=sum(not lower <= value <= upper for value in values),
    )


def normality(values: list[float]) -> float:
    """The p-value of the Anderson-Darling test. A small one says that the values are not normal."""
    count, fitted = len(values), NormalDist.from_samples(values)
    shares = [min(max(fitted.cdf(value), 1e-15), 1 - 1e-15) for value in sorted(values)]
    terms = ((2 * at + 1) * math.log(share * (1 - shares[-1 - at])) for at, share in enumerate(shares))
    a = (-count - fmean(terms)) * (1 + 0.75 / count + 2.25 / count**2)
    if a >= 0.6:
        a = min(a, 100)  # The fitted curve turns upward far beyond any usable p-value.
        return math.exp(1.2937 - 5.709 * a + 0.0186 * a**2)
    if a >= 0.34:
        return math.exp(0.9177 - 4.279 * a - 1.38 * a**2)
    if a >= 0.2:
        return 1 - math.exp(-8.318 + 42.796 * a - 59.938 * a**2)
    return 1 - math.exp(-13.436 + 101.14 * a - 223.73 * a**2)


class Check(NamedTuple):
    name: str
    found: float
    needed: str
    passed: bool


def readiness(measurement: Measurement) -> list[Check]:
    """A process is ready for production when all of these pass."""
    figures, count = capability(measurement), len(measurement.points)
    signals, p_value = control_chart(measurement).points_out_of_control, normality(measurement.values)
    return [
        Check("values", count, f"{FEWEST_VALUES} or more", count >= FEWEST_VALUES),
        Check("points out of control", signals, "none", signals == 0),
        Check("normality p-value", p_value, f"{LEAST_NORMALITY} or more", p_value >= LEAST_NORMALITY),
        Check("Cpk", figures.cpk, f"{LEAST_INDEX} or more", figures.cpk >= LEAST_INDEX),
        Check("Ppk", figures.ppk, f"{LEAST_INDEX} or more", figures.ppk >= LEAST_INDEX),
        Check("values outside the limits", figures.outside, "none", figures.outside == 0),
    ]
