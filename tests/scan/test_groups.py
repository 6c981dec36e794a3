"""Many segments at once, against pandas and against each segment as a report of its own."""

import numpy as np
import pandas as pd
import pytest

import offby
from offby.engine import local, parts
from offby.engine.store import SAMPLE_ROWS
from offby.scan import segments

MODELS = ["old", "new"]


def sales(random, rows, groups):
    y = random.lognormal(4, 0.5, rows)
    shares = random.lognormal(0, 1.5, groups)
    return pd.DataFrame(
        {
            "store_id": random.choice(groups, rows, p=shares / shares.sum()),
            "day": random.integers(60, size=rows),
            "w": random.integers(1, 4, rows),
            "y": y,
            "old": y + random.normal(0, 6, rows).round(),
            "new": y + random.normal(0, 5, rows),
        }
    )


def test_skewed_segments_match_pandas(random, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 20_000)
    frame = sales(random, 150_000, 30_000)
    found = (
        offby.evaluate(frame, predicted=MODELS, by="store_id")
        .to_pandas("estimates")
        .dropna(subset="store_id")
    )
    miss = (frame.y - frame.old).abs().groupby(frame.store_id)
    for key, expected in {"mae": miss.mean(), "medae": miss.median()}.items():
        own = found[(found.model == "old") & (found.metric == key)]
        assert own.store_id.astype(int).tolist() == expected.index.tolist()
        assert own.n.tolist() == miss.size().tolist()
        np.testing.assert_allclose(own.value, expected, rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"independent": True}])
def test_a_segment_gets_the_intervals_of_a_report_on_its_rows(options, random):
    frame = sales(random, 900, 8)
    whole = offby.evaluate(frame, predicted=MODELS, by="store_id", **options)
    for store, rows in frame.groupby("store_id"):
        for own in offby.evaluate(rows, predicted=MODELS, **options).estimates:
            found = whole.estimate(own.metric, own.model, {"store_id": str(store)})
            assert (found.n, found.note) == (own.n, own.note)
            assert (found.value, found.low, found.high) == pytest.approx(
                (own.value, own.low, own.high)
            )


@pytest.mark.parametrize("options", [{}, {"time": "day", "weight": "w"}, {"cluster": "day"}])
def test_groups_too_large_to_sort_get_the_same_values(options, random, monkeypatch):
    frame = sales(random, 3000, 6)
    expected = offby.evaluate(frame, predicted=MODELS, by="store_id", **options)
    monkeypatch.setattr(segments, "_MOST_VALUES", 1500)
    found = offby.evaluate(frame, predicted=MODELS, by="store_id", **options)
    for ours, theirs in zip(found.estimates, expected.estimates, strict=True):
        assert (ours.segment, ours.value) == (theirs.segment, pytest.approx(theirs.value))
        if ours.metric == "mae" and ours.n > 500:
            assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.2)


@pytest.mark.parametrize(("options", "most"), [({}, 3), ({"time": "day"}, 3), ({"by": "w"}, 4)])
def test_a_report_with_a_layout_is_a_few_passes(options, most, random, monkeypatch):
    table = sales(random, 200_000, 50).drop(columns="store_id")
    layout = offby.inspect(table, predicted=MODELS, **options)
    passes, fold = [], local.LocalParts.fold

    def counted(self, work, merge, only=None):
        # With `only` it takes a few rows, and `each` asks a part for no more than its types.
        is_a_pass = only is None and "per_part.<locals>" not in repr(work).partition("Parts.")[2]
        is_of_the_sample = self.sizes is not None and sum(self.sizes) <= SAMPLE_ROWS
        passes.extend([work] * (is_a_pass and not is_of_the_sample))
        return fold(self, work, merge, only)

    monkeypatch.setattr(local.LocalParts, "fold", counted)
    offby.evaluate(table, layout=layout, **options)
    assert 2 <= len(passes) <= most


def test_a_million_segments_are_the_limit():
    rows = np.arange(1_000_001)
    with pytest.raises(offby.OffbyError, match="by takes at most 1,000,000"):
        offby.evaluate(actual=rows, predicted=rows, by={"id": rows})
