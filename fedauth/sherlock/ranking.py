"""Which measurements give a malicious action away (section 4.1.3)."""

import numpy as np
import polars as pl
from scipy.stats import rankdata
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeClassifier

from fedauth.arrays import Floats, Mask
from fedauth.errors import NotEnoughEvidenceError
from fedauth.sherlock.join import Joined


def rank(joined: Joined) -> pl.DataFrame:
    """Return the features that vary, the most informative first.

    A feature is measured on the clues that have it. Its gain is then scaled by their share, as
    in C4.5, so that a few lucky rows do not top the list.
    """
    malicious = (joined.clues["action_type"] == "malicious").to_numpy()
    if malicious.all() or not malicious.any():
        raise NotEnoughEvidenceError(
            f"all {len(malicious)} joined clues are {joined.clues['action_type'][0]}; "
            "a ranking needs both benign and malicious ones"
        )
    rows = []
    for feature in joined.features:
        known = feature.is_not_null().to_numpy()
        values, labels = feature.to_numpy()[known], malicious[known]
        if len(set(values)) > 1 and len(set(labels)) > 1:
            gain = information_gain(values, labels) * known.mean()
            rows.append((feature.name, gain, np.corrcoef(values, labels)[0, 1], len(values)))
    schema = {"feature": str, "information_gain": float, "correlation": float, "clues": int}
    return pl.DataFrame(rows, schema, orient="row").sort(
        "information_gain", pl.col("correlation").abs(), descending=True, maintain_order=True
    )


def information_gain(values: Floats, labels: Mask) -> float:
    """Return the bits that a value tells about its label, once the values are cut into ranges.

    A cut is made only where it saves more bits than it takes to say where it lies. Without that
    rule, any feature whose values are all different would look perfect.
    """
    count, order = len(values), rankdata(values)[:, None]  # the tree rounds values to float32
    tree = DecisionTreeClassifier(
        criterion="entropy", min_impurity_decrease=np.log2(count - 1) / count, random_state=0
    )
    return float(mutual_info_score(labels, tree.fit(order, labels).apply(order)) / np.log(2))
