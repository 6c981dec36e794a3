"""The decision tree from what matters to the user, to the metrics that suit it.

The prompts and the docs' flowchart both read it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from offby.results import Reasoned

QUESTIONS = {
    "unequal_cost": "Does predicting too low cost more, or less, than predicting too high?",
    "large_misses": "Is one large miss worse than several small ones of the same total?",
    "noisy_outliers": "Are the wildest rows noise, such as data-entry errors?",
    "many_scales": "Do the rows come from series or groups of very different size?",
    "relative": "Does a miss matter in percent, more than in units?",
    "direction": "Does it matter whether the model runs high or low overall?",
}

# An answer of yes that the path did not ask about still earns its metric a place, if one is free.
COMPANIONS = {
    "direction": Reasoned("mbe", "shows which way the model leans, and how far totals will be off"),
    "relative": Reasoned("wape", "gives the miss in percent, and allows zeros"),
    "many_scales": Reasoned("wape", "is free of scale: read it per series, with --by"),
    "large_misses": Reasoned("rmse", "counts large misses more"),
    "noisy_outliers": Reasoned("medae", "is the typical miss, which wild rows cannot move"),
}

MAE = Reasoned("mae", "is the average miss in your own unit, which is easy to explain")
_RMSE_NOISE = Reasoned("rmse", "would be decided by the rows that you consider noise")
_MEDIAN_BLIND = Reasoned("medae", "ignores the worse half of the rows, however bad")
_MAE_SCALE = Reasoned("mae", "is decided by the largest values")


@dataclass(frozen=True)
class Leaf:
    """The advice at the end of a path of answers. "{alpha}" in it stands for a quantile level."""

    use: tuple[Reasoned, ...]  # metrics, the most fitting first
    avoid: tuple[Reasoned, ...]
    loss: str  # to train on


@dataclass(frozen=True)
class AdviceFork:
    """A branching of the decision tree, which leads to `yes` if any question is answered so."""

    questions: tuple[str, ...]  # keys of QUESTIONS
    yes: "AdviceFork | Leaf"
    no: "AdviceFork | Leaf"


_UNEQUAL = Leaf(
    (Reasoned("pinball@{alpha}", "prices too low and too high as you do"), MAE),
    (
        Reasoned("rmse", "prices both directions alike, so it prefers the wrong model"),
        Reasoned("mape", "rewards predicting too low, whatever that costs"),
    ),
    "quantile (pinball) loss with alpha = {alpha}",
)
_LARGE_BUT_NOISY = Leaf(
    (Reasoned("quantile@0.9", "watches large misses, yet ignores the wildest tenth"), MAE),
    (_RMSE_NOISE,),
    "Huber loss, with delta near the largest miss that you believe",
)
_LARGE_RELATIVE = Leaf(
    (Reasoned("rmsle", "counts large ratios more, at any scale"), COMPANIONS["relative"]),
    (Reasoned("rmse", "is decided by the largest values"), _MEDIAN_BLIND),
    "squared error on log(1 + y)",
)
_LARGE = Leaf(
    (COMPANIONS["large_misses"], MAE),
    (_MEDIAN_BLIND,),
    "squared error",
)
_NOISY_RELATIVE = Leaf(
    (
        Reasoned("mdape", "is the typical miss in percent, which wild rows cannot move"),
        Reasoned("within@0.1", "is the share of rows within 10%, however wild the rest"),
    ),
    (_RMSE_NOISE, Reasoned("mape", "explodes on one tiny or mistyped actual value")),
    "absolute error on log(1 + y)",
)
_NOISY = Leaf(
    (COMPANIONS["noisy_outliers"], MAE),
    (_RMSE_NOISE, Reasoned("r2", "squares the errors, as RMSE does")),
    "absolute error, or Huber loss",
)
_MANY_SCALES = Leaf(
    (
        COMPANIONS["many_scales"],
        Reasoned("mase", "sets each series against its own naive forecast (add --history FILE)"),
    ),
    (_MAE_SCALE, Reasoned("r2", "looks excellent just for telling the series apart")),
    "absolute error, with each series divided by its own scale",
)
_RELATIVE = Leaf(
    (COMPANIONS["relative"], Reasoned("mdape", "is the typical row's miss in percent")),
    (Reasoned("mape", "favours models that predict too low, and explodes near zero"),),
    "absolute error, which WAPE only rescales",
)
_PLAIN = Leaf(
    (MAE, Reasoned("quantile@0.9", "is the miss that nine rows in ten stay within")),
    (Reasoned("r2", "says more of how spread out the rows are than of how far off you are"),),
    "absolute error",
)

_SCALE_FREE = ("relative", "many_scales")
TREE = AdviceFork(
    ("unequal_cost",),
    _UNEQUAL,
    AdviceFork(
        ("large_misses",),
        AdviceFork(
            ("noisy_outliers",), _LARGE_BUT_NOISY, AdviceFork(_SCALE_FREE, _LARGE_RELATIVE, _LARGE)
        ),
        AdviceFork(
            ("noisy_outliers",),
            AdviceFork(_SCALE_FREE, _NOISY_RELATIVE, _NOISY),
            AdviceFork(
                ("many_scales",), _MANY_SCALES, AdviceFork(("relative",), _RELATIVE, _PLAIN)
            ),
        ),
    ),
)


def advice_for(answer: Callable[[str], bool]) -> Leaf:
    """The advice that some answers lead to. `answer` is asked only the questions on that path."""
    node: AdviceFork | Leaf = TREE
    while isinstance(node, AdviceFork):
        node = node.yes if any(map(answer, node.questions)) else node.no
    return node
