"""Does offby score the right rows and columns of generated tables?

    python benchmarks/layouts.py [COUNT] [FIRST_SEED]
    python benchmarks/layouts.py --show SEED FOLDER

The first judges COUNT tables from `tests/tables`, and exits with 1 if any is wrong or crashes. The
second keeps one table's files in FOLDER, and describes it. A frame is kept as Parquet.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import polars as pl
from timing import one_thread_each

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from tables import generate, judge

NEEDLESS = "asked though obvious"
COLUMNS = ("tables", "right", "asked", NEEDLESS, "wrong", "crashed")
EXAMPLES = 20


class Trial(NamedTuple):
    layout: str
    obvious: bool
    outcome: str
    description: str

    def columns(self) -> list[str]:
        """The columns that count this trial. A needless question is also counted as asked."""
        return ["tables", self.outcome] + [NEEDLESS] * (self.outcome == "asked" and self.obvious)


def try_seed(seed: int) -> Trial:
    with tempfile.TemporaryDirectory() as folder:
        table = generate(seed, Path(folder))
        judgement = judge(table)
    return Trial(table.layout, table.obvious, judgement.outcome, judgement.description)


def try_seeds(seeds: range) -> list[Trial]:
    one_thread_each()
    os.environ["POLARS_MAX_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(try_seed, seeds, chunksize=10))


def print_counts(trials: list[Trial]) -> None:
    counts: dict[str, Counter] = defaultdict(Counter)
    for trial in trials:
        counts[trial.layout].update(trial.columns())
    total = sum(counts.values(), Counter())
    print(f"{'layout':28}", *COLUMNS, sep="  ")
    for layout, count in [*sorted(counts.items()), ("all", total)]:
        print(f"{layout:28}", *(f"{count[column]:{len(column)}}" for column in COLUMNS), sep="  ")
    obvious = sum(trial.obvious for trial in trials)
    print(
        f"\n{total['wrong'] / len(trials):.1%} are wrong, and {total['crashed'] / len(trials):.1%}"
        f" crash. Of {obvious:,} obvious tables, {total[NEEDLESS] / max(obvious, 1):.1%} are asked"
        " about."
    )


def print_examples(trials: list[Trial]) -> None:
    for column in ("wrong", "crashed", NEEDLESS):
        if examples := [trial.description for trial in trials if column in trial.columns()]:
            print(f"\n{column.capitalize()}:", *examples[:EXAMPLES], sep="\n")


def show(seed: int, folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty.")
    folder.mkdir(parents=True, exist_ok=True)
    table = generate(seed, folder)
    sources = table.data if isinstance(table.data, list) else [table.data]
    named = {f"data_{number}": source for number, source in enumerate(sources)}
    for name, source in (named | {"actuals": table.options.get("actuals")}).items():
        if isinstance(source, pd.DataFrame):
            source.to_parquet(folder / f"{name}.parquet")
        elif isinstance(source, pl.DataFrame):
            source.write_parquet(folder / f"{name}.parquet")
    print(judge(table).description)
    print(f"    truth: {table.truth or 'a question'}")
    print(*sorted(path for path in folder.rglob("*") if path.is_file()), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", nargs="?", type=int, default=500)
    parser.add_argument("first_seed", nargs="?", type=int, default=0)
    parser.add_argument("--show", nargs=2, metavar=("SEED", "FOLDER"))
    arguments = parser.parse_args()
    if arguments.show:
        show(int(arguments.show[0]), Path(arguments.show[1]))
        return
    trials = try_seeds(range(arguments.first_seed, arguments.first_seed + arguments.count))
    print_counts(trials)
    print_examples(trials)
    sys.exit(any(trial.outcome in ("wrong", "crashed") for trial in trials))


if __name__ == "__main__":
    main()
