"""The catalogue, explained. `offby metrics` and the reference page both come from here."""

from collections.abc import Collection, Iterable, Iterator

from offby import wording
from offby.metrics.definition import Entry, Metric
from offby.render.blocks import Block, Bullets, Cell, Heading, Table, paragraph

_UNITS = {
    "target": "as the data",
    "squared": "squared",
    "percent": "percent",
    "none": "none",
}


def listing(entries: Iterable[Entry], default_panel: Collection[str]) -> Iterator[Block]:
    """A table of every metric in the catalogue, with those of the default panel starred."""
    metrics = [entry.example for entry in entries]
    rows = tuple(
        (
            Cell(f"{metric.key} *" if metric.key in default_panel else metric.key),
            Cell(metric.label),
            Cell(_UNITS[metric.unit]),
            Cell(_which_is_better(metric)),
        )
        for metric in metrics
    )
    yield Table(("Key", "Shown as", "Unit", "Better"), rows, text_columns=(0, 1, 2, 3))
    yield paragraph(
        "* is in the default panel. The number after @ is yours to choose.",
        "offby metrics KEY explains one; offby advise helps to choose.",
    )


def explanation(entry: Entry, metric: Metric) -> Iterator[Block]:
    """What one metric of a catalogue entry means, its formula, and when and how to use it."""
    yield Heading(f"{metric.key}: {metric.label}")
    yield paragraph(metric.meaning)
    facts = {
        "Formula": f"{metric.formula}; e = actual − predicted",
        "Unit": f"{_UNITS[metric.unit]}; {_which_is_better(metric)} is better",
        "Domain": _domain(metric),
        "Use": metric.use,
        "Unlike scikit-learn": metric.differs,
        "As a loss": f'offby.row_loss(metric="{metric.key}")' if metric.gradient else "",
        "Function": f"offby.{entry.function}",
    }
    yield Bullets(tuple(f"{name}: {fact}" for name, fact in facts.items() if fact))


def _which_is_better(metric: Metric) -> str:
    """Which values are better: "lower", "higher", or nearer an ideal such as zero."""
    if metric.better != "zero":
        return metric.better
    ideal = metric.info.ideal
    return f"nearer {wording.metric_value(ideal, metric.unit) if ideal else 'zero'}"


def _domain(metric: Metric) -> str:
    """Words on when the metric is undefined, and on what to use then."""
    causes = [f"a row has {exclusion.cause}" for exclusion in metric.excludes]
    if metric.zero_divisor:
        causes.append(metric.zero_divisor)
    if not causes:
        return "any finite values"
    return f"undefined if {', or if '.join(causes)}; use {metric.instead} then"
