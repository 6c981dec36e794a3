"""Files beyond memory: the same results, and a clean end when something goes wrong."""

import contextlib
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from test_engines import assert_same
from test_files import REFUSED, SAME
from test_formats import WRITERS

import offby
from offby.engine import progress
from offby.metrics.terms import absolute_error
from offby.scan import selection
from offby.scan.dataset import Dataset

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and terminals")


@pytest.fixture
def wide(random, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = random.lognormal(5, 0.5, 2000).round(2)
    days = pd.date_range("2024-01-01", periods=200)
    return pd.DataFrame(
        {
            "store": np.tile([*"abcdefgh", "007", "NA"], 200),
            "date": np.repeat(days, 10),
            "area": random.normal(size=2000).round(3),
            "actual": y,
            "old": (y + random.normal(0, 20, 2000)).round(2),
            "new": (y + random.normal(0, 5, 2000)).round(2),
        }
    )


def both_ways(streaming, data, **options):
    expected = offby.evaluate(data, **options)
    streaming()
    found = offby.evaluate(data, **options)
    assert_same(found, expected)
    assert found.setup.models == expected.setup.models
    for model, profile in found.profiles.items():
        assert [row.place for row in profile.worst_rows] == [
            row.place for row in expected.profiles[model].worst_rows
        ]
    return found


KEYS, MODELS = ["store", "date"], ["old", "new"]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format(name, wide, streaming):
    WRITERS[name](wide.rename(columns={"date": "day"}), name)
    both_ways(streaming, name, predicted=MODELS, by=["store", "area", "day"], metrics="mae")


def test_a_file_as_a_spreadsheet_saves_it(wide, streaming, write):
    wide["note"] = np.where(wide.index % 7, "", 'two\n"lines";')
    wide.loc[:999, "actual"] = wide.actual.round()
    text = wide.to_csv(sep=";", decimal=",", date_format="%d/%m/%Y", float_format="%g")
    path = write("Title\n" + text.replace("\n5", "\n;;\n\n5").replace("\n", "\r\n"))
    both_ways(streaming, path, predicted=MODELS, time="date", explore=True)


@pytest.mark.parametrize("case", SAME)
def test_untidy_files(case, streaming, write):
    content, options = SAME[case]
    both_ways(streaming, write(content), **options)


# A streamed file's other columns, and so its labels, are not read.
@pytest.mark.parametrize("case", [c for c in REFUSED if "total" not in c and "further" not in c])
def test_refusals(case, streaming, write):
    streaming()
    with pytest.raises(offby.OffbyError, match=REFUSED[case][1]):
        offby.evaluate(write(REFUSED[case][0]), actual="actual", predicted="predicted")


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("1,oops,a", "'oops' at line 3002"),
        ('1,"2,5",a', "'2,5' at line 3002"),
        ("1,2", "Line 3002 of data.csv has 2 cells"),
        ('1,2,"a\n3,4,b', "Line 3002 of data.csv opens a quote"),
        ("4500,6750,Total", "line 3002 is the sum"),
    ],
)
def test_a_late_fault_is_found_on_its_line(last, message, streaming, write):
    streaming()
    with pytest.raises(offby.OffbyError, match=message):
        offby.evaluate(write("y,pred,note\n" + "1.5,2.25,a\n" * 3000 + last))


def test_a_join(wide, streaming):
    wide[[*KEYS, "area", "actual"]][5:].to_parquet("actuals.parquet")
    shuffled = wide[[*KEYS, *MODELS]][:-3].sample(frac=1, random_state=0)
    shuffled.to_csv("p.csv", index=False, date_format="%d/%m/%Y")
    options = {"actuals": "actuals.parquet", "on": KEYS, "predicted": MODELS, "missing": "drop"}
    found = both_ways(streaming, "p.csv", by="area", **options)
    assert found.rows.left_out == {"no actual value": 5, "missing prediction": 3}
    pd.concat([shuffled, shuffled[:1]]).to_csv("p.csv", index=False)
    with pytest.raises(offby.OffbyError, match=r"at line 2 of p\.csv and again at line 1999"):
        offby.evaluate("p.csv", **options)


@pytest.mark.parametrize("on", [KEYS, None])
def test_a_file_for_each_model(on, wide, streaming):
    for model in MODELS:
        wide[[*KEYS, "actual"]].assign(pred=wide[model]).to_csv(f"{model}.csv")
    assert both_ways(streaming, ["old.csv", "new.csv"], on=on).best == "new"


def test_two_files_by_position(wide, streaming):
    wide[["actual"]].to_csv("a.csv", index=False)
    wide[MODELS].to_parquet("p.parquet")
    both_ways(streaming, "p.parquet", actuals="a.csv", predicted=MODELS)
    wide[MODELS][1:].to_parquet("p.parquet")
    with pytest.raises(offby.OffbyError, match=r"2,000 rows in a\.csv and 1,999 in p\.parquet"):
        offby.evaluate("p.parquet", actuals="a.csv", predicted=MODELS)


def test_a_long_table(wide, streaming):
    wide.melt([*KEYS, "actual"], MODELS, "model", "prediction").to_csv("long.csv")
    both_ways(streaming, "long.csv", model_column="model", on=KEYS)
    for on in (None, KEYS):
        with pytest.raises(offby.OffbyError, match="--model-column 'model' and --on"):
            offby.evaluate("long.csv", on=on)
    with pytest.raises(offby.OffbyError, match="repeat, or are missing, in very many rows"):
        offby.evaluate("long.csv", model_column="model", on="model")


LATE_KEYS = {
    "text among dates": ["2024-01-01", "2024-01-02", "unknown"],
    "a number among dates": ["20240101", "20240102", "0"],
    "a rare day settles the order": ["01/02/2024", "03/02/2024", "13/02/2024"],
    "numbers after NA": ["NA", "1.5", "2.5"],
    "versions": ["1.10", "1.1", "beta"],
    "North America": ["", "NA", "US"],
}


@pytest.mark.parametrize("case", LATE_KEYS)
def test_a_key_is_read_as_its_whole_column_would_be(case, wide, streaming):
    wide.assign(key=np.repeat(LATE_KEYS[case], [1000, 999, 1])).to_csv("rows.csv")
    both_ways(streaming, "rows.csv", predicted="new", by="key", metrics="mae")


def test_a_total_on_top_is_not_scored(streaming, write):
    streaming()
    with pytest.raises(offby.OffbyError, match="line 2 is the sum"):
        offby.evaluate(write("y,pred\n4500,6750\n" + "1.5,2.25\n" * 3000))


def test_mase_stress_and_advice(wide, streaming):
    wide[:600].to_csv("history.csv")
    wide[600:].to_csv("rows.csv")
    expected = offby.stress("rows.csv", predicted="new"), offby.advise("rows.csv", predicted="new")
    both_ways(streaming, "rows.csv", predicted="new", history="history.csv", series="store")
    assert str(offby.stress("rows.csv", predicted="new")) == str(expected[0])
    assert offby.advise("rows.csv", predicted="new") == expected[1]


def test_a_run_of_zeros_across_parts(wide, streaming):
    wide.loc[[3, *range(100, 900)], "new"] = 0
    wide.to_csv("rows.csv")
    found = both_ways(streaming, "rows.csv", predicted="new", independent=True).findings[0]
    assert found.numbers == {"rows": 801, "longest_run": 800, "first_row": 100}


@pytest.mark.parametrize("weighted", [False, True])
def test_a_quantile_keeps_a_bounded_number_of_values(weighted, random, monkeypatch):
    monkeypatch.setattr(selection, "_MOST_KEPT", 4000)
    misses, weight = random.lognormal(size=2_000_001), random.integers(1, 4, 2_000_001)
    data = Dataset(misses, np.zeros(len(misses)), weight if weighted else None)
    bracket = selection.bracket(data, absolute_error, [0.5], selection.sample_for_brackets(data))
    (kept,) = data.fold([bracket])
    assert bracket.holds(kept, [0.5])
    assert sum(len(values) for values, _ in kept.pieces) < 6000
    assert kept.quantiles([0.5]) == [np.median(np.repeat(misses, weight if weighted else 1))]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_file_that_changes_while_it_is_read(name, wide, streaming, request):
    WRITERS[name](wide, name)
    streaming()
    token = progress.watcher.set(lambda *_: os.utime(name, (0, 0)))
    request.addfinalizer(lambda: progress.watcher.reset(token))
    with pytest.raises(offby.OffbyError, match="changed while it was being read"):
        offby.evaluate(name, predicted="new")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "rows.csv"
    path.write_text("y,pred\n" + "".join(f"{i % 97},{i % 89}\n" for i in range(9000)) * 600)
    return path


def launch(path, folder, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "offby", "report", path, "--html", folder / "page.html"],
        env=os.environ | {"TMPDIR": str(folder), "TERM": "xterm"},
        stdout=subprocess.PIPE,
        **{"stderr": subprocess.PIPE} | options,
    )


@posix_only
def test_a_full_disk(large, tmp_path):
    import resource

    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))  # noqa: E731
    out, err = (run := launch(large, tmp_path, preexec_fn=limit)).communicate()
    assert (run.returncode, out, list(tmp_path.iterdir())) == (2, b"", [])
    assert err.count(b"\n") == 1
    assert b"set TMPDIR" in err


@posix_only
def test_a_progress_bar_and_ctrl_c(large, tmp_path):
    import pty

    screen, terminal = pty.openpty()
    quick = "from offby.cli import main, progress; progress._QUIET_SECONDS = 0; main.run()"
    run = subprocess.Popen(
        [sys.executable, "-c", quick, "report", large, "--html", tmp_path / "page.html"],
        env=os.environ | {"TMPDIR": str(tmp_path), "TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while b"rows" not in shown and b"Scoring" not in shown:
            shown += os.read(screen, 4096)
        run.send_signal(signal.SIGINT)
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert (run.communicate()[0], run.returncode, list(tmp_path.iterdir())) == (b"", 130, [])
    assert b"Interrupted" in shown
    assert b"Traceback" not in shown
