"""Every option, declared once. Signatures name those that they take, and flags follow from them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, Self

from offby.errors import OffbyError

# The groups of --help, with the common ones first.
COLUMNS, OUTPUT, CONDITIONS, ROWS = "Columns", "Output", "Conditions", "Which rows"
SURENESS, FORECASTS, LAYOUT = "How sure", "Forecasts and ranges", "Two files, or a long table"
READING, OUTLIERS, MATTERS = "Reading files", "Outliers", "What matters"


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line. Without a `value` it is a switch."""

    group: str
    help: str
    value: str | None = None
    kind: type = str
    repeats: bool = False
    name: str | None = None  # where it is not the keyword's


def _option(default: Any, *flag: Any, **more: Any) -> Any:
    return field(default=default, metadata={"flag": Flag(*flag, **more)})


def _column(group: str, text: str, repeats: bool = False) -> Any:
    return _option(None, group, text, "COLUMN", repeats=repeats)


def _names(group: str, text: str, value: str = "COLUMN") -> Any:
    return _option((), group, text, value, repeats=True)


@dataclass(frozen=True)
class Options:
    """A request, validated. An option that takes a column's name may also hold its values."""

    actual: Any = _column(COLUMNS, "The actual values.")
    predicted: Any = _column(COLUMNS, "A model's predictions.", repeats=True)
    by: Any = _column(COLUMNS, "Break the results down: region, ds:week or a+b.", repeats=True)
    explore: bool = _option(False, COLUMNS, "Search the other columns for weak segments.")
    weight: Any = _column(COLUMNS, "How much each row counts.")
    layout: Any = _option(None, COLUMNS, "From offby inspect. Nothing is then guessed.", "FILE")

    candidate: Any = _option(None, CONDITIONS, "The column, file or label to judge.", "MODEL")
    baseline: Any = _option(None, CONDITIONS, "The model to compare with.", "MODEL")
    margin: Any = _option(None, CONDITIONS, "A gap too small to matter, such as 2%.", "PERCENT")
    segment_margin: Any = _option(
        "10%", CONDITIONS, "How much worse the candidate may be in any segment.", "PERCENT"
    )
    limit: Any = _option(None, CONDITIONS, "A bound, such as mae=25000.", "KEY=BOUND", repeats=True)

    metrics: Any = _option(
        None, OUTPUT, "A key from 'offby metrics'.", "KEY", repeats=True, name="metric"
    )
    unit: str | None = _option(None, OUTPUT, "Shown with amounts, such as '$' or MW.", "TEXT")
    title: str | None = _option(None, OUTPUT, "The heading of the page.", "TEXT")
    show: tuple[str, ...] = _names(OUTPUT, "Name the worst rows by this, such as an identifier.")

    missing: Literal["error", "drop"] = _option(
        "error",
        ROWS,
        "'drop' leaves out, for all models, rows that lack a prediction.",
        "error|drop",
    )
    where: Any = _option(
        None, ROWS, "Score only the rows with this label.", "COLUMN=LABEL", repeats=True
    )
    split: str | None = _option(
        None, ROWS, "The label of a train/test column to score, or 'all'.", "LABEL"
    )
    last: str | int | None = _option(
        None, ROWS, "Score only the latest 36h, 10d or 4w, or so many steps of time.", "SPAN"
    )
    sum_to: tuple[str, ...] = _names(ROWS, "Score the sums within these keys.", "KEY")

    time: Any = _column(SURENESS, "When each row is. Intervals allow for errors that persist.")
    cluster: Any = _column(SURENESS, "Groups whose rows belong together, such as customers.")
    independent: bool = _option(False, SURENESS, "Take the rows as independent, whatever shows.")
    fold: tuple[str, ...] = _names(SURENESS, "Names a cross-validation split; the fold last.")
    confidence: float | None = _option(
        0.95, SURENESS, "The level of the intervals, or none for values alone.", "LEVEL"
    )
    seed: int = _option(0, SURENESS, "Seeds the random draws.", "N", int)

    series: Any = _column(FORECASTS, "Tells the series apart.")
    history: Any = _option(None, FORECASTS, "The training values, for MASE and RMSSE.", "FILE")
    season: int = _option(1, FORECASTS, "How many steps back the naive forecast looks.", "N", int)
    level: float | None = _option(
        None, FORECASTS, "The stated coverage of a range, such as 0.9.", "LEVEL", float
    )
    quantile_column: str | None = _column(FORECASTS, "In a long table, the quantile levels.")

    actuals: Any = _option(None, LAYOUT, "Take the actual values from this file.", "FILE")
    on: tuple[str, ...] = _names(LAYOUT, "A column that identifies a row.", "KEY")
    model_column: str | None = _column(LAYOUT, "Names each row's model.")

    na: tuple[str, ...] = _names(READING, "Text that means a missing value.", "TEXT")
    sheet: str | None = _option(None, READING, "The sheet of a workbook.", "NAME")
    encoding: str = _option("utf-8", READING, "The text encoding, such as cp1252.", "NAME")
    decimal: str | None = _option(
        None, READING, "The decimal mark, '.' or ',', where it is ambiguous.", "MARK"
    )

    outliers: int = _option(3, OUTLIERS, "How many rows to corrupt.", "N", int)
    factor: float = _option(10, OUTLIERS, "What to multiply their actuals by.", "X", float)

    large_misses: bool = _option(False, MATTERS, "One large miss is worse than several small ones.")
    noisy_outliers: bool = _option(False, MATTERS, "The wildest rows are noise.")
    relative: bool = _option(False, MATTERS, "A miss matters in percent.")
    direction: bool = _option(False, MATTERS, "It matters whether the model runs high or low.")
    many_scales: bool = _option(False, MATTERS, "The rows are of series of very different size.")
    under_cost: float = _option(
        1, MATTERS, "The cost of 1 too low, where 1 too high costs 1.", "RATIO", float
    )

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From the arguments of a public function."""
        given = {name: value for name, value in arguments.items() if name in FLAGS}
        given |= {n: _listed(n, given[n]) for n in ("on", "fold", "sum_to", "show") if n in given}
        given |= {
            name: parse_margin(given[name])
            for name in ("margin", "segment_margin")
            if given.get(name) is not None
        }
        if isinstance(level := given.get("confidence"), str):
            is_none = level.strip().lower() == "none"
            given["confidence"] = None if is_none else parse_number(level, "confidence")
        given["where"] = _labels_by_column(given.get("where"))
        na = given.get("na")
        markers = na if isinstance(na, Iterable) and not isinstance(na, str) else [na]
        given["na"] = () if na is None else tuple(map(str, markers))
        return cls(**given)

    @property
    def picked(self) -> dict[str, Any] | None:
        """The only models that `check` wants, by name: its candidate, and then any baseline."""
        if self.candidate is None:
            return None
        new, old = name_of(self.candidate, "candidate"), name_of(self.baseline, "baseline")
        if self.baseline is None:
            return {new: self.candidate}
        if new != old:
            return {new: self.candidate, old: self.baseline}
        if isinstance(self.candidate, str) and isinstance(self.baseline, str):
            raise OffbyError(f"{new!r} is both the candidate and the baseline. Name two columns.")
        return {"candidate": self.candidate, "baseline": self.baseline}

    def require_confidence(self, verb: str) -> None:
        """Refuse `confidence=None` for a verb that cannot work without tests."""
        if self.confidence is None:
            raise OffbyError(f"{verb} needs a confidence from 0.5 to 0.999, as it rests on tests.")

    def refuse_tests_without_confidence(self) -> None:
        """Refuse the options of a report that only its tests would use, where it has none."""
        asked = {"explore": self.explore, "margin": self.margin is not None}
        for name, is_asked in asked.items():
            if is_asked and self.confidence is None:
                raise OffbyError(
                    f"{name} needs tests, and a confidence of none gives values alone. Leave out "
                    "one of the two."
                )

    def __post_init__(self) -> None:
        def whole(value: Any, least: int) -> bool:
            return isinstance(value, Integral) and int(value) >= least

        def within(value: Any, low: float, high: float) -> bool:
            return isinstance(value, Real) and low <= float(value) <= high

        rules = {
            "season": (whole(self.season, 1), "a whole number, 1 or more"),
            "seed": (whole(self.seed, 0), "a whole number, 0 or more"),
            "outliers": (whole(self.outliers, 1), "a whole number from 1 to the number of rows"),
            "missing": (self.missing in ("error", "drop"), "'error' or 'drop'"),
            "decimal": (self.decimal in (None, ".", ","), "'.' or ','"),
            "confidence": (
                self.confidence is None or within(self.confidence, 0.5, 0.999),
                "from 0.5 to 0.999",
            ),
            "level": (self.level is None or within(self.level, 0.01, 0.999), "from 0.01 to 0.999"),
            "factor": (within(self.factor, -1e308, 1e308), "a finite number"),
            "under_cost": (within(self.under_cost, 1e-308, 1e308), "above 0"),
            "unit": (isinstance(self.unit, str | None), "text, such as '$' or 'MW'"),
            "title": (isinstance(self.title, str | None), "text"),
        }
        for name, (holds, allowed) in rules.items():
            if not holds:
                raise OffbyError(f"{name} must be {allowed}, not {getattr(self, name)!r}.")
        if self.independent and self.cluster is not None:
            raise OffbyError("Give only one of cluster and independent: they contradict.")


FLAGS: dict[str, Flag] = {option.name: option.metadata["flag"] for option in fields(Options)}


def flag_of(keyword: str) -> str:
    return "--" + (FLAGS[keyword].name or keyword).replace("_", "-")


def _listed(option: str, given: Any) -> tuple[str, ...]:
    names = [*(given or ())] if isinstance(given, list | tuple) or given is None else [given]
    if not all(isinstance(name, str) for name in names):
        raise OffbyError(f"{option} must be a column's name, or a list of names.")
    return tuple(dict.fromkeys(names))


def _labels_by_column(where: Any) -> dict[str, Any]:
    """From a mapping, or from text such as "region=North". A column may have several labels."""
    if isinstance(where, Mapping) and all(isinstance(column, str) for column in where):
        return dict(where)
    labels: dict[str, Any] = {}
    for text in where if isinstance(where, list | tuple) else [] if where is None else [where]:
        if not isinstance(text, str) or "=" not in text.lstrip("="):
            raise OffbyError(
                "where takes a column and a label, as in --where region=North or "
                f"where={{'region': 'North'}}, not {str(text)[:40]!r}."
            )
        column, _, label = text.partition("=")
        labels.setdefault(column.strip(), []).append(label.strip())
    return labels


def name_of(given: Any, fallback: str) -> str:
    name = given if isinstance(given, str) else getattr(given, "name", None)
    return name if isinstance(name, str) and name else fallback


def parse_number(given: Any, what: str) -> float:
    """A number, or text such as '25000' or '2%'."""
    text = str(given).strip()
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise OffbyError(f"{what} must be a plain number or a percentage, not {given!r}.")
    return value


def parse_margin(given: float | str) -> float:
    """As text it needs its % sign, since '0.5' might be meant in the data's unit."""
    margin = parse_number(given, "The margin")
    is_percentage = isinstance(given, str) and given.strip().endswith("%")
    if margin < 0 or (
        not is_percentage and (margin > 0 if isinstance(given, str) else margin >= 1)
    ):
        raise OffbyError(
            f"The margin is a share of the baseline's value, not {given!r}. "
            "Write it as a percentage, such as 2% (in Python, '2%' or 0.02)."
        )
    return margin
