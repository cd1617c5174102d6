"""The paper's 40 geometric features, in its three families (section 5.2).

`S` is a beat of height about 1 over a cycle of length 1, and `V` its slope. SF, SP, DN, DP and EF
are the starting foot, systolic peak, dicrotic notch, diastolic peak and ending foot.
"""

import numpy as np

from fedauth.arrays import Floats, Ints
from fedauth.pulse.beats import Beats, fiducial_points, reshape


def geometric_features(beats: Beats) -> Floats:
    """Return the median of each feature over a window's reshaped beats.

    The logarithm keeps the ratios, which have long tails, from drowning out the rest when the
    transform mixes them.
    """
    shapes = beats.by_angle()
    points = fiducial_points(shapes)
    table = measure(reshape(shapes, points), points)
    features: Floats = np.log1p(np.median(list(table.values()), axis=1))
    return features


def measure(shapes: Floats, points: Ints) -> dict[str, Floats]:
    """Return each named feature for every beat of (beats, angles) that has a successor."""
    cycles = _Cycles(shapes, points)
    return _point_based(cycles) | _area_based(cycles) | _statistic_based(cycles)


class _Cycles:
    """Each beat joined to the next, so that a feature can span both."""

    def __init__(self, shapes: Floats, points: Ints) -> None:
        self.steps = shapes.shape[1] - 1
        self.values = np.hstack([shapes[:-1, :-1], shapes[1:]])
        self.speed = np.diff(self.values, append=self.values[:, -1:]) * self.steps
        self.points = points[:-1].T
        self.next_points = points[1:].T + self.steps
        self._columns = np.arange(self.values.shape[1])

    def height(self, point: Ints) -> Floats:
        return _pick(self.values, point)

    def length(self, start: Ints, end: Ints) -> Floats:
        return (end - start) / float(self.steps)

    def total(self, curve: Floats, start: Ints, end: Ints) -> Floats:
        """Integrate a curve between two points."""
        inside = (self._columns >= start[:, None]) & (self._columns < end[:, None])
        integral: Floats = (curve * inside).sum(axis=1) / self.steps
        return integral

    def gap(self, start: Ints, end: Ints) -> Floats:
        """Return how far the curve is, at every angle, from the line through two points."""
        gradient = (self.height(end) - self.height(start)) / (end - start)
        line = self.height(start)[:, None] + gradient[:, None] * (self._columns - start[:, None])
        distance: Floats = np.abs(self.values - line)
        return distance


def _point_based(cycles: _Cycles) -> dict[str, Floats]:
    sf, sp, dn, dp, ef = cycles.points
    _, next_sp, _, next_dp, _ = cycles.next_points
    height, length, gap = cycles.height, cycles.length, cycles.gap
    crests = gap(sp, next_sp)
    return {
        "systolic height": height(sp),
        "notch height": height(dn),
        "diastolic height": height(dp),
        "peak to peak": length(sp, dp),
        "diastolic interval": length(dp, next_dp),
        "rise gradient": np.abs(height(sp) - height(sf)) / length(sf, sp),
        "systolic position": length(sf, sp),
        "notch position": length(sf, dn),
        "diastolic position": length(sf, dp),
        "tail ratio": length(dp, ef) / length(sf, dp),
        "notch share of fall": length(sp, dn) / length(sp, ef),
        "systolic offset": _pick(gap(sf, dn), sp),
        "notch offset": _pick(gap(sp, ef), dn),
        "notch depth ratio": _ratio(_pick(crests, dn), _pick(crests, ef)),
    }


def _area_based(cycles: _Cycles) -> dict[str, Floats]:
    sf, _, dn, dp, ef = cycles.points
    return {
        "area to notch": cycles.total(cycles.values, sf, dn),
        "area to diastolic": cycles.total(cycles.values, sf, dp),
        "area from notch": cycles.total(cycles.values, dn, ef),
        "area from diastolic": cycles.total(cycles.values, dp, ef),
    }


def _statistic_based(cycles: _Cycles) -> dict[str, Floats]:
    sf, sp, dn, dp, ef = cycles.points
    total, length = cycles.total, cycles.length
    speed = np.abs(cycles.speed)
    rising = (cycles.speed > 0).astype(float)
    travel, rise, fall = total(speed, sf, ef), total(speed, sf, sp), total(speed, sp, ef)
    up, time_up = total(speed * rising, sf, ef), total(rising, sf, ef)
    floor, crests = cycles.gap(sf, ef), cycles.gap(sp, cycles.next_points[1])
    body, valley = total(floor, sf, ef), total(crests, sp, ef)
    return {
        "tail travel": total(speed, dp, ef),
        "travel": travel,
        "time rising": time_up,
        "fall share of travel": _ratio(fall, travel),
        "fall over area": _ratio(fall, total(cycles.values, sf, ef)),
        "up by down speed": _ratio(up, time_up) * _ratio(travel - up, 1 - time_up),
        "steepest rise": cycles.speed[:, : cycles.steps].max(axis=1),
        "fall speed": fall / length(sp, ef),
        "rise by fall speed": rise / length(sf, sp) * fall / length(sp, ef),
        "rise share by fall length": _ratio(rise, travel) * length(sp, ef),
        "rise bulge": total(cycles.gap(sf, sp), sf, sp),
        "fall bulge": total(cycles.gap(sp, ef), sp, ef),
        "tail bulge": total(cycles.gap(dp, ef), dp, ef),
        "notch hollow": total(cycles.gap(sp, dp), sp, dp),
        "body after systolic": total(floor, sp, ef),
        "rise share of body": _ratio(total(floor, sf, sp), body),
        "early fall share of body": _ratio(total(floor, sp, dn), body),
        "valley between peaks": total(crests, sp, dp),
        "valley after notch": total(crests, dn, dp),
        "valley share to notch": _ratio(total(crests, sp, dn), valley),
        "valley share to diastolic": _ratio(total(crests, sp, dp), valley),
        "rise body over valley": _ratio(total(floor, sf, sp), valley),
    }


def _pick(curve: Floats, point: Ints) -> Floats:
    return curve[np.arange(len(curve)), point]


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.maximum(denominator, 1e-6)
