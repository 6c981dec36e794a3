"""The actual values as a yardstick: how large they are, and how far off a simple guess is."""

from offby import names
from offby.metrics import terms
from offby.metrics.definition import Around, Term
from offby.metrics.skill import MEDIAN_GUESS
from offby.results import Context, Setup
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import TermTotals

_MOST_WITHOUT_HISTORY = 0.05  # of the weight, for the naive forecast's MAE to be given


def context_of(rows: ModelRows, median_actual: float, setup: Setup) -> Steps[Context]:
    """The figures that put an error in proportion. Any model's rows will do.

    They are the mean and mean size of the actual values, the MAE of guessing their median and,
    with a history, the MAE of the naive forecast there.
    """
    averaged: list[Term] = [
        terms.actual,
        terms.absolute_actual,
        Around(MEDIAN_GUESS, (median_actual,)),
    ]
    if "scale" in rows.extras:
        averaged.append(lambda batch: batch.columns["scale"])
        averaged.append(lambda batch: batch.columns["scale"] == 0)
    totals = yield from rows.summarise(TermTotals(tuple(averaged)))
    mean, mean_size, median_guess_mae, *of_history = (totals[:-1, 0] / totals[-1, 0]).tolist()

    naive_mae = None
    if of_history:
        mean_scale, share_without_history = of_history
        # A series with no history has no naive miss to add, which is fair only where such are few.
        if share_without_history < _MOST_WITHOUT_HISTORY:
            naive_mae = mean_scale
    return Context(
        median_actual=median_actual,
        mean_size=mean_size,
        median_guess_mae=median_guess_mae,
        naive_mae=naive_mae,
        mean_actual=mean,
        is_logarithm=_is_of_logarithms(setup),
    )


def _is_of_logarithms(setup: Setup) -> bool:
    """Whether the scored values are logarithms: by the transform or, without one, by their name."""
    if setup.transform:
        return setup.transform.startswith("log")
    return names.names_a_logarithm(setup.actual)
