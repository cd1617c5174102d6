"""Beat segmentation, the five fiducial points and the angle domain (sections 5.1 and 5.3)."""

from dataclasses import dataclass

import numpy as np
from scipy import signal
from scipy.interpolate import CubicSpline

from fedauth.arrays import Floats, Ints, Mask
from fedauth.pulse.filtering import RATE, candidate_periods

ANGLES = np.linspace(0, 2 * np.pi, 65)
"""Where a beat is sampled in the angle domain: 0 is its starting foot and 2π its ending foot."""

_TICK = 0.002  # landmarks are placed to this many seconds, far finer than a sample
_FEWEST_BEATS = 3
_EM_ROUNDS = 15


@dataclass(frozen=True)
class Beats:
    """The whole beats of a window. Each array is (beats, 2): this beat's time and the next's."""

    curve: CubicSpline
    feet: Floats
    upstrokes: Floats

    def __len__(self) -> int:
        return len(self.feet)

    @property
    def seconds(self) -> Floats:
        return self.feet[:, 1] - self.feet[:, 0]

    @property
    def heights(self) -> Floats:
        heights: Floats = np.ptp(self._above_feet(_spread(self.feet)), axis=1)
        return heights

    @property
    def likeness(self) -> float:
        """The median correlation of the beats with their mean; 0 if there are too few to tell."""
        if len(self) < _FEWEST_BEATS:
            return 0.0
        shapes = self.by_angle()
        return float(np.median(np.corrcoef(shapes.mean(axis=0), shapes)[0, 1:]))

    def at(self, times: Floats) -> Floats:
        """Sample each beat at its row of `times`, with its feet at 0 and its height as 1."""
        return self._above_feet(times) / self.heights[:, None]

    def by_angle(self) -> Floats:
        """Return (beats, angles), foot to foot: the heart rate and the sensor's gain drop out."""
        return self.at(_spread(self.feet))

    def between_upstrokes(self) -> Floats:
        """Return (beats, angles) from one steepest rise to the next, a sharper mark than a foot."""
        return self.at(_spread(self.upstrokes))

    def _above_feet(self, times: Floats) -> Floats:
        first, last = np.hsplit(self.curve(self.feet), 2)
        progress = (times - self.feet[:, :1]) / self.seconds[:, None]
        floor = first + (last - first) * progress
        values: Floats = self.curve(np.clip(times, 0, self.curve.x[-1])) - floor
        return values


def segment(pulse: Floats) -> Beats:
    """Cut an upright pulse into beats, leaving out any a quarter longer or shorter than usual."""
    curve = CubicSpline(np.arange(len(pulse)) / RATE, pulse)
    none = Beats(curve, np.empty((0, 2)), np.empty((0, 2)))
    if not len(periods := candidate_periods(pulse)):
        return none
    slope = curve(np.arange(0, curve.x[-1], _TICK), 1)
    rises = signal.find_peaks(slope, height=0, distance=0.6 * periods[0] / RATE / _TICK)[0]
    if not len(rises):
        return none
    usual = np.median(slope[rises])
    onsets = np.flatnonzero(np.diff((slope > 0.1 * usual).astype(int)) == 1)
    rises = rises[(slope[rises] > 0.4 * usual) & (rises > onsets.min(initial=len(slope)))]
    if len(rises) < 2:
        return none
    starts = onsets[np.searchsorted(onsets, rises) - 1]
    lengths = np.diff(starts)
    regular = np.abs(lengths - np.median(lengths)) < 0.25 * np.median(lengths)
    feet, upstrokes = (np.column_stack([at[:-1], at[1:]])[regular] for at in (starts, rises))
    return Beats(curve, feet * _TICK, upstrokes * _TICK)


def fiducial_points(shapes: Floats) -> Ints:
    """Return the columns of SF, SP, DN, DP and EF in each row of (beats, angles).

    SP is the first crest after the upstroke, DN a trough after it and DP a crest after that. At
    the wrist the last two are often mere bends, and the strongest bend then stands in.
    """
    last = shapes.shape[1] - 1
    slope = np.gradient(shapes, axis=1)
    bend = np.gradient(slope, axis=1)
    column = np.arange(last + 1)
    falls = np.diff(shapes, append=0) <= 0
    turn = np.diff(falls.astype(int), prepend=0)  # 1 at a crest, -1 at a trough: more than any bend

    def highest(values: Floats | Mask, after: Ints, share: float) -> Ints:
        allowed = (column > after[:, None]) & (column <= share * last)
        found: Ints = np.where(allowed, values, -np.inf).argmax(axis=1)
        return found

    start = np.zeros(len(shapes), dtype=int)
    upstroke = highest(slope, start, 0.35)
    # A crest is where the rise ends, or where it flattens into a shoulder and steepens again.
    slow = slope < 0.4 * slope.max(axis=1, keepdims=True)
    crest = falls | (slow & (bend >= 0)) | (column == last // 2)
    systolic = highest(crest, upstroke, 0.5)
    notch = highest(bend - turn, systolic, 0.65)
    diastolic = highest(turn - bend, notch, 0.8)
    return np.column_stack([start, systolic, notch, diastolic, start + last])


def reshape(shapes: Floats, points: Ints) -> Floats:
    """Redraw (beats, angles) as five Gaussians, one centred on each fiducial point.

    Equation 6 is the slope of this sum. Its heights and widths are fitted by expectation
    maximisation, with the beat read as a density over the angle.
    """
    density = np.clip(shapes, 0, None)[:, None, :]
    squares = (ANGLES - ANGLES[points][:, :, None]) ** 2  # (beats, points, angles)
    masses = np.ones((*points.shape, 1))
    variances = np.full_like(masses, 0.5)

    def waves() -> Floats:
        bells = np.exp(-squares / (2 * variances))
        scaled: Floats = masses * bells / bells.sum(axis=2, keepdims=True)
        return scaled

    for _ in range(_EM_ROUNDS):
        parts = waves() + 1e-12
        shares = density * parts / parts.sum(axis=1, keepdims=True)
        masses = shares.sum(axis=2, keepdims=True)
        variances = np.maximum((shares * squares).sum(axis=2, keepdims=True) / masses, 0.01)
    redrawn: Floats = waves().sum(axis=1)
    return redrawn


def _spread(bounds: Floats) -> Floats:
    return np.linspace(bounds[:, 0], bounds[:, 1], len(ANGLES), axis=1)
