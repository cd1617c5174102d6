from pathlib import Path

import numpy as np
import pytest

from fedauth.pulse.beats import fiducial_points, segment
from fedauth.pulse.geometry import measure
from tests.pulse import synthetic

POINTS = [0, 16, 32, 40, 64]
POLYGON = np.interp(np.arange(65), POINTS, [0, 1, 0.5, 0.6, 0])
MEASURED = measure(np.array([POLYGON] * 2), np.array([POINTS] * 2))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("notch height", 0.5),
        ("diastolic interval", 1),
        ("rise gradient", 4),
        ("tail ratio", 24 / 40),
        ("systolic offset", 0.75),
        ("notch depth ratio", 0.5),
        ("area to notch", 0.125 + 0.1875),
        ("travel", 1 + 0.5 + 0.1 + 0.6),
        ("time rising", 24 / 64),
        ("fall speed", 1.2 / 0.75),
        ("rise bulge", 0),
        ("valley after notch", 0.45 / 8),
    ],
)
def test_a_polygon_measures_as_it_does_on_paper(name, expected):
    assert MEASURED[name] == pytest.approx([expected], abs=0.005)


def test_there_are_forty_distinct_features_and_the_manual_lists_them():
    shapes = np.vstack([segment(synthetic.pulse(p).values[:, 0]).by_angle() for p in "abc"])
    table = measure(shapes, fiducial_points(shapes))
    assert len(np.unique(np.round(list(table.values()), 6), axis=0)) == len(table) == 40
    manual = (Path(__file__).parents[2] / "docs" / "pulse.md").read_text(encoding="utf-8")
    assert [name for name in table if f"| {name} |" not in manual] == []
