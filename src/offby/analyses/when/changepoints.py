"""Where a trend changes its level, and where it comes back."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from offby.analyses.when.trends import ERROR, MISS, SIZE, USUAL, WEIGHT
from offby.array_types import Floats
from offby.inference.design import ar1_variance_inflation

_FEWEST_BEFORE, _FEWEST_AFTER = 12, 3
_MATERIAL_LEAN = 0.6  # of the usual miss
_DATES_TRIED = 12  # about how many independent tests all the starting dates are worth
_LEFT_OVER = 1 / 3  # of a change that has ended
_SHARE_OF_A_PART = 0.1  # of the false alarms, for a search of the latest periods alone
_UNCHANGED = 0.1  # of a rise
_CHANCE_OF_AN_END = 0.005


@dataclass(frozen=True)
class Change:
    """The periods from `start`, and before `end`, in which the miss has grown or else leans."""

    start: int
    end: int | None
    has_grown: bool
    first: int = 0  # of the periods that it is set against

    def totals(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """Before the change, while it lasts, and since its end."""
        edges = [self.first, self.start, self.end or sums.shape[1]]
        _, before, during, since = np.hsplit(sums, edges)
        return before.sum(axis=1), during.sum(axis=1), since.sum(axis=1)


@np.errstate(all="ignore")
def change_in(sums: Floats, alpha: float, least: float) -> Change | None:
    """The miss must grow to `least` times what it was. Of two episodes, it is the later."""
    change = _best_change(sums, alpha, least)
    if change and (change.end or not change.has_grown):
        return change
    # An earlier episode can hide a later one or merge with it, so the latest periods are tried too.
    count = sums.shape[1]
    for first in (count // 2, 3 * count // 4):
        later = _best_change(sums[:, first:], alpha * _SHARE_OF_A_PART, least)
        if later is None or not later.has_grown or (change and change.start >= first):
            continue
        again = Change(first + later.start, later.end and first + later.end, True, first)
        between, during, _ = again.totals(sums)
        earlier = sums[:, : change.start if change else again.start].sum(axis=1)
        if growth(earlier, between) < least <= growth(earlier, during):
            return again
    return change


@np.errstate(all="ignore")
def end_of_the_lean(sums: Floats) -> int | None:
    """The period from which the lean of all the rows is shown to be gone, or turned round."""
    filled = np.flatnonzero(sums[USUAL] > 0)
    values = (sums[ERROR] / sums[USUAL])[filled] * np.sign(sums[ERROR].sum())
    starts = np.arange(_FEWEST_BEFORE, len(values) - _FEWEST_AFTER + 1)
    if not len(starts):
        return None
    earlier, rest = values.cumsum()[starts - 1] / starts, len(values) - starts
    later = (values.sum() - earlier * starts) / rest
    drops = (earlier - later) / np.sqrt(1 / starts + 1 / rest)
    old, new = np.split(values, [starts[at := int(drops.argmax())]])
    variance, freedom = _long_run_variance(np.append(old - old.mean(), new - new.mean()))
    is_sure = drops[at] / np.sqrt(variance) > -stdtrit(freedom, _CHANCE_OF_AN_END)
    is_gone = max(later[at], np.median(new)) < _LEFT_OVER * earlier[at]
    return int(filled[starts[at]]) if is_sure and is_gone else None


def _best_change(sums: Floats, alpha: float, least: float) -> Change | None:
    """Where two levels best fit the misses, or else the errors, each over the usual miss."""
    filled = np.flatnonzero(sums[USUAL] > 0)
    count, own = len(filled), sums[:, filled]
    starts = np.arange(_FEWEST_BEFORE, count - _FEWEST_AFTER + 1)
    for grows, total in ((True, MISS), (False, ERROR)) if len(starts) else ():
        values = own[total] / own[USUAL]
        # One or two bad periods are no drift, so they count as no worse than the third worst.
        ordered = np.sort(values)
        values = values.clip(0 if grows else ordered[_FEWEST_AFTER - 1], ordered[-_FEWEST_AFTER])
        earlier = values.cumsum()[starts - 1] / starts
        later = (values.sum() - earlier * starts) / (count - starts)
        if grows:  # the likelihood ratio of sizes, whose spread grows with their level
            fit = starts * np.log(earlier) + (count - starts) * np.log(later)
            ratios = np.where(later > earlier, 2 * (count * np.log(values.mean()) - fit), 0)
        else:
            ratios = (later - earlier) ** 2 * starts * (count - starts) / count
        at = int(np.nan_to_num(ratios).argmax())
        start = int(starts[at])
        old, new = np.split(values, [start])
        variance, freedom = _long_run_variance(old)
        if grows:  # other series, or fewer rows, may make the later periods noisier
            jitters = [np.mean(np.diff(own) ** 2) / own.mean() ** 2 for own in (new, old)]
            variance *= np.fmax(jitters[0] / jitters[1], 1)
        scale = earlier[at] ** -2 if grows else max(new.var() / old.var(), 1)
        critical = -stdtrit(freedom, alpha / (3 * _DATES_TRIED))
        if not np.sqrt(ratios[at] / variance / scale) > critical:
            continue
        if grows:
            start = _plain_start(own[MISS] / own[WEIGHT], start)
            old, new = np.split(values, [start])
        length = _length(old, new, variance, freedom, grows)
        before, during, _ = Change(start, length and start + length, grows).totals(own)
        middle = np.median(new[:length])
        if grows:
            is_material = min(middle / np.median(old), growth(before, during)) >= least
        else:
            lean = abs(new[:length].mean())
            is_material = leans_anew(before, during) and abs(middle) > lean / 2
            # To stop leaning is a change too, but no new lean.
            is_material &= lean * np.sqrt(len(new[:length]) / variance / scale) > critical
        if is_material:
            return Change(int(filled[start]), length and int(filled[start + length]), grows)
    return None


def _plain_start(misses: Floats, start: int) -> int:
    """A later start, where the misses themselves stay as they were until then.

    Bad rows with predictions of their own raise the usual miss there, which can misplace the date.
    """
    starts = np.arange(start + _FEWEST_AFTER, len(misses) - _FEWEST_AFTER + 1)
    if not len(starts):
        return start
    totals, rest = misses.cumsum()[starts - 1], len(misses) - starts
    earlier, later = totals / starts, (misses.sum() - totals) / rest
    fits = np.where(later > earlier, starts * np.log(earlier) + rest * np.log(later), np.inf)
    best = int(starts[fits.argmin()])
    before, between, after = (own.mean() for own in np.split(misses, [start, best]))
    return best if between - before < _UNCHANGED * (after - before) and after > before else start


def _length(old: Floats, new: Floats, variance: float, freedom: float, grows: bool) -> int | None:
    """How many of the `new` periods a change lasted, where the rest are shown to be back."""
    lengths = np.arange(_FEWEST_AFTER, len(new) - _FEWEST_AFTER + 1)
    if not len(lengths):
        return None
    excess = (new - old.mean()) * np.sign(new.mean() - old.mean())
    during = excess.cumsum()[lengths - 1] / lengths
    since = (excess.sum() - during * lengths) / (len(new) - lengths)
    scores = (during - since) / np.sqrt(variance * (1 / lengths + 1 / (len(new) - lengths)))
    at = int(np.nan_to_num(scores).argmax())
    noise = new.mean() / old.mean() if grows else 1  # had the change lasted
    is_sure = scores[at] / noise > -stdtrit(freedom, _CHANCE_OF_AN_END)
    latest = np.median(excess[-_FEWEST_AFTER:])
    is_back = max(since[at], latest) < _LEFT_OVER * during[at]
    return int(lengths[at]) if is_sure and is_back else None


def growth(before: Floats, after: Floats) -> float:
    """Of the miss, past that of the usual miss and past any of the predictions themselves."""
    times = after / before
    return float(times[MISS] / np.fmax(times[USUAL], times[SIZE] * (times[SIZE] > times[WEIGHT])))


def leans_anew(before: Floats, after: Floats) -> bool:
    old, new = before[ERROR] / before[USUAL], after[ERROR] / after[USUAL]
    least = _MATERIAL_LEAN * after[MISS] / after[USUAL]
    return bool(min(abs(new - old), abs(new)) >= least and (abs(new) > abs(old) or new * old < 0))


def _long_run_variance(values: Floats) -> tuple[float, float]:
    """As for an AR(1) series, unless longer blocks vary more. With its degrees of freedom."""
    gaps, count = values - values.mean(), len(values)
    stretch = float(ar1_variance_inflation(gaps[1:] @ gaps[:-1] / (gaps @ gaps), count))
    size = max(count // 12, 1)
    blocks = gaps[count % size :].reshape(-1, size).mean(axis=1)
    return max(gaps.var() * stretch, blocks.var(ddof=1) * size), max(count / stretch / 2, 4)
