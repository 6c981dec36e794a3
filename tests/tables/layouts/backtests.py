"""Series over time, in the columns that Nixtla's libraries write: backtests and hierarchies."""

import numpy as np

from tables.chance import Chance
from tables.draft import NO_CASE, Draft, single, stack, wide_frame
from tables.known import KINDS, Known, draw_known
from tables.names import dates, draw_nixtla_names, numbered

# Where most values are zero, series may add up by chance. Only labels could then tell a parent.
RARELY_ZERO = tuple(kind for kind in KINDS if kind != "mostly zero")


def backtest(chance: Chance, rows: int) -> Draft:
    return _backtest(chance, rows, summed=False)


def backtest_with_sum_to(chance: Chance, rows: int) -> Draft:
    return _backtest(chance, rows, summed=True)


def _backtest(chance: Chance, rows: int, summed: bool) -> Draft:
    """Windows of `steps` forecasts start every `stride` steps, so they overlap if that is less."""
    marked_by = chance.one_of(["cutoff", "cutoff", "cutoff", "horizon", "nothing", "nothing"])
    windows, steps = chance.between(2, 4), chance.between(3, 10)
    overlap = chance.happens(0.3 if marked_by == "nothing" else 0.6)
    stride = chance.between(1, steps - 1) if overlap else steps
    count = max(2, rows // (windows * steps))
    series, window, step = np.indices((count, windows, steps)).reshape(3, -1)
    cutoff = window * stride
    time = cutoff + step + 1
    cases = series * time.max() + time - 1

    known = draw_known(chance, count * time.max())
    forecasts = known.take(cases).predicted_again(chance)
    names = draw_nixtla_names(chance, known.models)
    written = np.asarray if chance.happens(0.15) else dates
    others = {"unique_id": numbered("item_", series), "ds": written(time)}
    if marked_by == "cutoff":
        others["cutoff"] = written(cutoff)
    elif marked_by == "horizon":
        others["horizon"] = step + 1
    frame = wide_frame(forecasts, names, others, cases)
    unexplained = overlap and marked_by == "nothing"
    notes = [f"{'overlapping' if overlap else 'separate'} windows marked by {marked_by}"]
    draft = Draft(single(frame), known, names, forecasts.figures(), notes=notes)
    draft.obvious = not unexplained
    if summed:
        sums = [{"ds": time}, {"unique_id": series}]
        if written is dates:
            sums.append({"unique_id": series, "ds:week": time // 7})
        keys = chance.one_of(sums)
        # Forecasts from different cutoffs are never added together.
        origin = [] if marked_by == "nothing" else [cutoff]
        draft.options["sum_to"] = list(keys)
        draft.truth = None if unexplained else forecasts.summed(*keys.values(), *origin).figures()
    return draft


def hierarchy_with_top(chance: Chance, rows: int) -> Draft:
    top = chance.one_of(["Total", "total", "All", "Australia"])
    leaves = [f"{top}/{path}" for path in _draw_paths(chance)]
    return _hierarchy(chance, rows, leaves, _parents_by_path(leaves))


def hierarchy_without_top(chance: Chance, rows: int) -> Draft:
    leaves = _draw_paths(chance)
    parents = _parents_by_path(leaves)
    if chance.happens(0.75):
        return _hierarchy(chance, rows, leaves, parents)
    draft = _hierarchy(chance, rows, leaves, parents | {"US": leaves}, RARELY_ZERO)
    draft.obvious = False
    draft.notes.append("only its values show that US is the top")
    return draft


def crossed_hierarchy(chance: Chance, rows: int) -> Draft:
    """The leaves are summed by state and, across the states, by purpose."""
    states = ["NSW", "VIC", "QLD"][: chance.between(2, 3)]
    purposes = ["Business", "Holiday", "Visiting"][: chance.between(2, 3)]
    leaves = [f"Total/{state}/{purpose}" for state in states for purpose in purposes]
    parents = _parents_by_path(leaves)
    for purpose in purposes:
        parents[f"Total/{purpose}"] = [leaf for leaf in leaves if leaf.endswith(purpose)]
    return _hierarchy(chance, rows, leaves, parents)


def flat_series_with_total(chance: Chance, rows: int) -> Draft:
    leaves = ["North", "South", "East", "West", "Online"][: chance.between(2, 5)]
    return _hierarchy(chance, rows, leaves, {chance.one_of(["Total", "TOTAL", "All"]): leaves})


def paths_that_do_not_add_up(chance: Chance, rows: int) -> Draft:
    """Web pages are named like a hierarchy, but each has visits of its own."""
    pages = ["home", "news", "news/local", "news/world", "sport", "sport/golf", "sport/tennis"]
    prefix = chance.one_of(["", "/", "site/"])
    return _hierarchy(chance, rows, [prefix + page for page in pages], {}, RARELY_ZERO)


def _draw_paths(chance: Chance) -> list[str]:
    states = ["CA", "TX", "WI"][: chance.between(2, 3)]
    return [f"{state}/shop{shop}" for state in states for shop in range(chance.between(2, 3))]


def _parents_by_path(leaves: list[str]) -> dict[str, list[str]]:
    """Each beginning of a path, with the leaves under it."""
    parents: dict[str, list[str]] = {}
    for leaf in leaves:
        parts = leaf.split("/")
        for depth in range(1, len(parts)):
            parents.setdefault("/".join(parts[:depth]), []).append(leaf)
    return parents


def _hierarchy(
    chance: Chance,
    rows: int,
    leaves: list[str],
    parents: dict[str, list[str]],
    kinds: tuple[str, ...] = KINDS,
) -> Draft:
    """The leaves are scored. A parent's actual values add up, and its forecasts may not."""
    times = max(6, rows // (len(leaves) + len(parents)))
    leaf, time = np.indices((len(leaves), times)).reshape(2, -1)
    labels = np.array(leaves)[leaf]
    known = draw_known(chance, len(leaf), kinds=kinds)
    names = draw_nixtla_names(chance, known.models)
    reconciled = chance.happens(0.5)

    def parent_sums(children: list[str]) -> Known:
        under = np.isin(labels, children)
        sums = known.take(under).summed(time[under])
        return sums if reconciled else sums.predicted_again(chance)

    frames = [wide_frame(known, names, {"unique_id": labels, "ds": dates(time)})]
    for parent, children in parents.items():
        others = {"unique_id": parent, "ds": dates(np.arange(times))}
        frames.append(wide_frame(parent_sums(children), names, others, NO_CASE))
    draft = Draft(single(stack(frames)), known, names, known.figures())
    if chance.happens(0.3):
        draft.options["sum_to"], draft.truth = "ds", known.summed(time).figures()
    return draft


LAYOUTS = [
    backtest,
    backtest_with_sum_to,
    hierarchy_with_top,
    hierarchy_without_top,
    crossed_hierarchy,
    flat_series_with_total,
    paths_that_do_not_add_up,
]
