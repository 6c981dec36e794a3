"""Rule 3, for ranges: which columns are quantiles or bounds, at what levels, and whose they are."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from offby import names
from offby.layout.evidence import Header
from offby.metrics.definition import ends_of, rounded_level
from offby.names import ForecastPiece
from offby.results.layout import Forecast

_UNNAMED = "quantiles"  # the name of a model whose columns give it none
_WIDEST_TAIL = 0.25  # on both ends of a range, a number up to this is no coverage
_UPPER_QUARTILE = 0.75
_USUAL_THOUSANDTHS = ("025", "975", "005", "995")


@dataclass(frozen=True)
class Family:
    """The columns of quantiles and bounds whose names agree but for their levels."""

    name: str  # the part that they share, which may be empty
    quantiles: dict[float, str] = field(default_factory=dict)  # columns, by level
    lower: str | None = None  # with `upper`, bounds whose names give no level
    upper: str | None = None
    is_marked: bool = True  # ridge_q10 is marked as a quantile, where ridge_0.1 may be a setting
    is_ambiguous: bool = False  # its levels can be read in two ways

    @property
    def columns(self) -> list[str]:
        """Its columns, each once: the quantiles, and then the bounds."""
        ends = [*self.quantiles.values(), self.lower, self.upper]
        return list(dict.fromkeys(filter(None, ends)))

    @property
    def has_bounds(self) -> bool:
        """Whether it has both a lower and an upper bound, which make a range without a level."""
        return bool(self.lower and self.upper)

    @property
    def is_central(self) -> bool:
        """Whether two of its levels make a central interval, as 0.1 and 0.9 do."""
        levels = self.quantiles
        return any(level < 0.5 and rounded_level(1 - level) in levels for level in levels)

    @property
    def is_a_range(self) -> bool:
        """Whether it says more than one stray name, such as `median` or `temp_low`, would."""
        is_named_level = bool(self.name and set(self.quantiles) - {0.5})
        return self.has_bounds or len(self.quantiles) > 1 or is_named_level

    @property
    def has_median_and_range(self) -> bool:
        """Whether it has a median and a range, and so can be a model beside others."""
        if 0.5 not in self.quantiles:
            return False
        reaches_up = self.is_marked and max(self.quantiles) >= _UPPER_QUARTILE
        return self.is_central or self.has_bounds or reaches_up

    def as_model(self) -> Forecast:
        """A model of these columns alone. A lone median between bounds becomes its point."""
        if self.has_bounds and set(self.quantiles) == {0.5}:
            median = self.quantiles[0.5]
            return self.added_to(Forecast(self.name or median, point=median))
        return self.added_to(Forecast(self.name or _UNNAMED))

    def added_to(self, model: Forecast) -> Forecast:
        """A model with this family as its range.

        Quantiles count before bounds. The model keeps its own column for any level, and takes
        these bounds only if it has no range.
        """
        if set(self.quantiles) - {0.5}:
            of_the_model = {float(level): name for level, name in model.quantiles.items()}
            return Forecast(model.name, model.point, by_level(self.quantiles | of_the_model))
        return model if model.ends else replace(model, lower=self.lower, upper=self.upper)


class _FamilyMember(NamedTuple):
    """A column, and the part of a forecast that its name says it holds."""

    piece: ForecastPiece
    column: str


def by_level(columns: dict[float, str]) -> dict[str, str]:
    """Columns of quantiles as a layout stores them: by their levels as text, from low to high."""
    return {repr(rounded_level(level)): columns[level] for level in sorted(columns)}


def families_in(header: Header, columns: list[str]) -> list[Family]:
    """The families among some columns of a table, whose first rows show what each holds."""

    def holds_ranges(column: str) -> bool:
        return any(re.match(r"[\[(].*[,\s]", label) for label in header.first_labels(column))

    return find_families(columns, header.is_numeric, holds_ranges)


def find_families(
    columns: Iterable[str], is_numeric: Callable[[str], bool], holds_ranges: Callable[[str], bool]
) -> list[Family]:
    """The columns that are named like quantiles or bounds, grouped by the rest of their names.

    `holds_ranges` tells a column of text such as "[80.4, 119.6]", which is both ends at once. Names
    with bare numbers, such as ridge_0.1, count only if those make a central interval.
    """
    by_owner: dict[tuple[str, ...], list[_FamilyMember]] = {}
    distinct = dict.fromkeys(columns)
    for column in distinct:
        piece = names.parse(column).piece
        if piece is None or piece.kind in ("deviation", "sample"):
            continue
        if _is_counted(column, piece, distinct):
            continue
        if piece.kind != "both ends" and is_numeric(column):
            by_owner.setdefault(piece.owner, []).append(_FamilyMember(piece, column))
        elif holds_ranges(column):
            members = by_owner.setdefault(piece.owner, [])
            members.append(_FamilyMember(replace(piece, kind="lower"), column))
            members.append(_FamilyMember(replace(piece, kind="upper"), column))
    families = (_family(owner, members) for owner, members in by_owner.items())
    return [family for family in families if family.is_marked or family.is_central]


def _is_counted(column: str, piece: ForecastPiece, columns: Collection[str]) -> bool:
    """Whether a name's number is no level, but only counts the columns: pred_10 after pred_9."""
    if piece.is_marked or not piece.digits.isdecimal():
        return False
    stem, earlier = column.removesuffix(piece.digits), str(int(piece.digits) - 1)
    return any(stem + digits in columns for digits in (earlier, earlier.zfill(len(piece.digits))))


def _family(owner: tuple[str, ...], members: list[_FamilyMember]) -> Family:
    """The family of the columns that share the words `owner`, with their numbers read as levels."""
    lower, upper = _ends_by_number(members, "lower"), _ends_by_number(members, "upper")
    on_both_ends = [number for number in lower if number and number in upper]
    # lower_0.05 and upper_0.05 are of a 95% range, and not of a 5% one.
    are_tails = bool(on_both_ends) and max(on_both_ends) <= _WIDEST_TAIL
    if are_tails and len(on_both_ends) == 1:
        lower, upper = {None: lower[on_both_ends[0]]}, {None: upper[on_both_ends[0]]}
    quantiles = _levels_of_ends(lower, upper)

    written = [piece.digits for piece, _ in members if piece.kind == "quantile"]
    levels = _levels_of_quantiles(written)
    for piece, column in members:
        if piece.kind == "quantile" and piece.digits in levels:
            quantiles.setdefault(levels[piece.digits], column)
    # q010 and q090 may be 10% and 90%, where q025 and q975 are plainly thousandths.
    padded = [digits for digits in written if re.fullmatch(r"0\d\d", digits)]
    may_be_percents = len(padded) > 1 and max(levels.values(), default=1) < 0.1
    return Family(
        name=as_spelled(owner, members[0].column),
        quantiles=quantiles,
        lower=lower.get(None),
        upper=upper.get(None),
        is_marked=all(piece.is_marked for piece, _ in members),
        is_ambiguous=may_be_percents or (are_tails and len(on_both_ends) > 1),
    )


def as_spelled(owner: tuple[str, ...], column: str) -> str:
    """A family's name in the case and punctuation of a column, if that starts with its words."""
    start = re.match(r"[\W_]*" + r"[\W_]*".join(map(re.escape, owner)), column, re.I)
    return start[0] if start and owner else " ".join(owner)


def _ends_by_number(members: list[_FamilyMember], end: str) -> dict[float | None, str]:
    """The columns of the lower or of the upper ends, by the fraction in their names, if any."""
    columns: dict[float | None, str] = {}
    for piece, column in members:
        if piece.kind != end:
            continue
        if piece.digits in _USUAL_THOUSANDTHS:
            columns[int(piece.digits) / 1000] = column
        else:
            columns[_fraction(piece.digits)] = column
    return columns


def _levels_of_ends(
    lower: dict[float | None, str], upper: dict[float | None, str]
) -> dict[float, str]:
    """The numbered ends of ranges, by their quantile levels.

    The numbers are coverages in lo_80 and hi_80, but levels in lower_2.5 and upper_97.5.
    """
    lows = {number: column for number, column in lower.items() if number and number < 1}
    highs = {number: column for number, column in upper.items() if number and number < 1}
    if any(number < 0.5 and number not in highs for number in lows):
        return lows | highs
    quantiles = {float(ends_of(coverage)[0]): column for coverage, column in lows.items()}
    return quantiles | {float(ends_of(coverage)[1]): column for coverage, column in highs.items()}


def _levels_of_quantiles(written: list[str]) -> dict[str, float]:
    """The quantile level of each number in a family: 0.1; 10, 05 or 2.5 in percent; 975.

    A number that is no level is left out. p1, p2 and p3 are none, though p1 beside p99 is one.
    """
    if {"1", "2", "3"} <= set(written) and "99" not in written:
        return {}
    has_high_percents = any(re.fullmatch(r"[5-9]\d", digits) for digits in written)
    levels = {}
    for digits in written:
        if re.fullmatch(r"\d\d\d", digits) and digits != "100":
            levels[digits] = int(digits) / 1000
        elif has_high_percents or digits == "5" or len(digits) > 1:
            levels[digits] = _fraction(digits) or 0
    return {digits: rounded_level(level) for digits, level in levels.items() if 0 < level < 1}


def _fraction(digits: str) -> float | None:
    """A number in a name as a fraction, or None for no number: 80, 80% and 0.8 all give 0.8."""
    if not digits:
        return None
    number = float(digits.rstrip("%"))
    return rounded_level(number / 100 if number >= 1 or digits.endswith("%") else number)


def with_ranges(models: list[Forecast], families: list[Family], actual: str) -> list[Forecast]:
    """The models, each with the ranges that bear its name. One that has a range gets no more.

    A range that names nothing but the actual values fits any model. If several fit, none gets it.
    """
    points = {
        model.name: model.point
        for model in models
        if model.point and model.columns == [model.point]
    }
    by_name = {model.name: model for model in models}

    def give(family: Family, owners: list[str]) -> None:
        """Add a range to its only owner, unless one of its ends is itself scored as a model."""
        ends = set(family.columns) - {family.quantiles.get(0.5)}
        if len(owners) == 1 and ends.isdisjoint(points.values()):
            by_name[owners[0]] = family.added_to(by_name[owners[0]])

    # The ranges with a model's very name go first, as what a model has already counts most.
    inexact = []
    for family in families:
        if not family.is_a_range:
            continue
        tokens = set(names.tokens(family.name))
        if owners := [name for name, point in points.items() if set(names.tokens(point)) == tokens]:
            give(family, owners)
        else:
            inexact.append(family)
    for family in inexact:
        give(family, _possible_owners(family, points, actual))
    return list(by_name.values())


def _possible_owners(family: Family, points: dict[str, str], actual: str) -> list[str]:
    """The models that a range may belong to, as their columns in `points` have all of its words."""
    if names.parse(family.name).role == "actual" and not family.quantiles:
        return []  # the bounds of a measurement
    telling_words = names.stem(family.name) - names.stem(actual)
    return [name for name, point in points.items() if telling_words <= set(names.words(point))]


def levels_of_labels(labels: Iterable[str]) -> dict[str, float | str] | None:
    """What each label in a column of quantile levels means: a level, "point" or "extreme".

    None if any is none of those. The extremes, levels 0 and 1, have no score.
    """
    meanings: dict[str, float | str] = {}
    written: dict[str, str] = {}  # the number in each label that has one
    for label in labels:
        text = re.sub(r"^(p|q|quantile|percentile)[_ ]?(?=[\d.])", "", label.lower())
        if text == "median":
            meanings[label] = 0.5
        elif text in ("(missing)", "na", "mean", "point"):
            meanings[label] = "point"
        elif re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d+)?%?", text):
            written[label] = text
        else:
            return None
    numbers = {label: float(text.rstrip("%")) for label, text in written.items()}
    largest = max(numbers.values(), default=0)
    are_percents = largest > 1 or any(text.endswith("%") for text in written.values())
    usual_scale = 100 if are_percents else 1
    for label, number in numbers.items():
        is_thousandths = largest > 100 and re.fullmatch(r"\d\d\d", written[label])
        level = rounded_level(number / (1000 if is_thousandths else usual_scale))
        if level > 1:
            return None
        meanings[label] = level if 0 < level < 1 else "extreme"
    return meanings
