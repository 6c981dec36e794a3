"""Rule 3, for ranges: which columns are quantiles or bounds, and whose they are."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from offby import names
from offby.metrics.definition import ends_of, rounded_level
from offby.names import ForecastPiece
from offby.results.layout import Forecast

_UNNAMED = "quantiles"
_WIDEST_TAIL = 0.25


@dataclass(frozen=True)
class Family:
    """The quantiles and bounds whose names agree but for their levels."""

    name: str
    quantiles: dict[float, str] = field(default_factory=dict)
    lower: str | None = None
    upper: str | None = None
    is_marked: bool = True
    is_in_doubt: bool = False  # its levels can be read in two ways

    @property
    def columns(self) -> list[str]:
        ends = [*self.quantiles.values(), self.lower, self.upper]
        return list(dict.fromkeys(filter(None, ends)))

    @property
    def has_bounds(self) -> bool:
        return bool(self.lower and self.upper)

    @property
    def is_central(self) -> bool:
        return _are_central(self.quantiles)

    @property
    def is_whole(self) -> bool:
        """Whether it says more than one stray name, such as `median` or `temp_low`, would."""
        is_named_level = bool(self.name and set(self.quantiles) - {0.5})
        return self.has_bounds or len(self.quantiles) > 1 or is_named_level

    @property
    def has_median(self) -> bool:
        """Whether it has that and a range, and so can be a model beside others."""
        reaches_up = self.is_marked and len(self.quantiles) > 1 and max(self.quantiles) >= 0.75
        return 0.5 in self.quantiles and (self.is_central or self.has_bounds or reaches_up)

    def alone(self) -> Forecast:
        if self.has_bounds and set(self.quantiles) == {0.5}:
            return self.added_to(Forecast(self.name or self.quantiles[0.5], self.quantiles[0.5]))
        return self.added_to(Forecast(self.name or _UNNAMED))

    def added_to(self, model: Forecast) -> Forecast:
        """Quantiles count before bounds, and what the model has already counts before both."""
        if set(self.quantiles) - {0.5}:
            levels = self.quantiles | {float(q): name for q, name in model.quantiles.items()}
            return Forecast(model.name, model.point, by_level(levels))
        return model if model.ends else replace(model, lower=self.lower, upper=self.upper)


def by_level(columns: dict[float, str]) -> dict[str, str]:
    return {repr(rounded_level(level)): columns[level] for level in sorted(columns)}


def find_families(
    columns: Iterable[str], is_numeric: Callable[[str], bool], holds_ranges: Callable[[str], bool]
) -> list[Family]:
    """`holds_ranges` tells a column of text such as "[80.4, 119.6]"."""
    pieces: dict[tuple[str, ...], list[tuple[ForecastPiece, str]]] = {}
    known = dict.fromkeys(columns)
    for column in known:
        piece = names.parse(column).piece
        if (
            piece is None
            or piece.kind in ("deviation", "sample")
            or _is_counted(column, piece, known)
        ):
            continue
        if piece.kind != "both ends" and is_numeric(column):
            pieces.setdefault(piece.owner, []).append((piece, column))
        elif holds_ranges(column):
            both = [(replace(piece, kind=end), column) for end in ("lower", "upper")]
            pieces.setdefault(piece.owner, []).extend(both)
    families = (_family(owner, members) for owner, members in pieces.items())
    return [family for family in families if family.is_marked or family.is_central]


def _is_counted(column: str, piece: ForecastPiece, columns: Collection[str]) -> bool:
    """Whether its number only counts the columns, as that of pred_10 does after pred_9."""
    if piece.is_marked or not piece.digits.isdecimal():
        return False
    stem, earlier = column.removesuffix(piece.digits), str(int(piece.digits) - 1)
    return any(stem + digits in columns for digits in (earlier, earlier.zfill(len(piece.digits))))


def _family(owner: tuple[str, ...], members: list[tuple[ForecastPiece, str]]) -> Family:
    start = re.match(r"[\W_]*" + r"[\W_]*".join(map(re.escape, owner)), members[0][1], re.I)
    written = [piece.digits for piece, _ in members if piece.kind == "quantile"]
    levels = levels_of(written)
    ends = {
        kind: {_end_level(p.digits): column for p, column in members if p.kind == kind}
        for kind in ("lower", "upper")
    }
    numbers = [number for number in ends["lower"] if number and number in ends["upper"]]
    are_tails = bool(numbers) and max(numbers) <= _WIDEST_TAIL  # lower_0.05 is of a 95% range
    if are_tails and len(numbers) == 1:
        ends = {kind: {None: own[numbers[0]]} for kind, own in ends.items()}
    quantiles = _levels_of_ends(ends["lower"], ends["upper"])
    for piece, column in members:
        if piece.kind == "quantile" and piece.digits in levels:
            quantiles.setdefault(levels[piece.digits], column)
    thousandths = [int(digits) for digits in written if re.fullmatch(r"0\d\d", digits)]
    return Family(
        start[0] if start and owner else " ".join(owner),
        quantiles,
        ends["lower"].get(None),
        ends["upper"].get(None),
        all(piece.is_marked for piece, _ in members),
        # q010 and q090 may be 10% and 90%, where q025 and q975 are plainly thousandths.
        (len(thousandths) > 1 and max(levels.values()) < 0.1) or (are_tails and len(numbers) > 1),
    )


def _levels_of_ends(
    lower: dict[float | None, str], upper: dict[float | None, str]
) -> dict[float, str]:
    """The numbers are coverages in lo_80 and hi_80, but levels in lower_2.5 and upper_97.5."""
    lows, highs = ({n: name for n, name in end.items() if n and n < 1} for end in (lower, upper))
    if any(number < 0.5 and number not in highs for number in lows):
        return lows | highs
    return {
        float(ends_of(coverage)[side]): column
        for side, end in enumerate((lows, highs))
        for coverage, column in end.items()
    }


def levels_of(written: list[str]) -> dict[str, float]:
    """The quantile level of each number in a family: 0.1; 10, 05 or 2.5 in percent; 975.

    p1, p2 and p3 are no levels, though p1 beside p99 is.
    """
    is_count = {"1", "2", "3"} <= set(written) and "99" not in written
    has_tens = any(re.fullmatch(r"[5-9]\d", digits) for digits in written)
    levels = {}
    for digits in () if is_count else written:
        if re.fullmatch(r"\d\d\d", digits) and digits != "100":
            levels[digits] = int(digits) / 1000
        elif has_tens or digits == "5" or len(digits) > 1:
            levels[digits] = _fraction(digits) or 0
    return {digits: rounded_level(level) for digits, level in levels.items() if 0 < level < 1}


def _end_level(digits: str) -> float | None:
    return int(digits) / 1000 if digits in ("025", "975", "005", "995") else _fraction(digits)


def _fraction(digits: str) -> float | None:
    if not digits:
        return None
    number = float(digits.rstrip("%"))
    return rounded_level(number / 100 if number >= 1 or digits.endswith("%") else number)


def _are_central(levels: Iterable[float]) -> bool:
    levels = set(levels)
    return any(level < 0.5 and rounded_level(1 - level) in levels for level in levels)


def with_ranges(models: list[Forecast], families: list[Family], actual: str) -> list[Forecast]:
    """Each range goes to the model of its name or else, if it names no other, to the only one."""
    points = {model.name: model.point for model in models if model.point and not model.ends}
    ranged = {model.name: model for model in models}

    def owners_of(family: Family) -> tuple[bool, list[str]]:
        """Whether they have its very name, and the models that it may belong to."""
        own_words = set(names.tokens(family.name))
        if exact := [m for m, point in points.items() if set(names.tokens(point)) == own_words]:
            return True, exact
        if names.parse(family.name).role == "actual" and not family.quantiles:
            return False, []  # the bounds of a measurement
        stem = names.stem(family.name) - names.stem(actual)
        fitting = [model for model, point in points.items() if stem <= set(names.words(point))]
        return False, fitting if stem or len(points) == 1 else []

    claims = [(family, *owners_of(family)) for family in families if family.is_whole]
    for family, _, owners in sorted(claims, key=lambda claim: not claim[1]):
        ends = set(family.columns) - {family.quantiles.get(0.5)}
        if len(owners) == 1 and ends.isdisjoint(points.values()):
            ranged[owners[0]] = family.added_to(ranged[owners[0]])
    return list(ranged.values())


def levels_of_labels(labels: Iterable[str]) -> dict[str, float | str] | None:
    """What each label in a column of quantile levels means: a level, "point" or "extreme".

    None if any is none of those. The extremes, levels 0 and 1, have no score.
    """
    meanings: dict[str, float | str] = {}
    numbers = {}
    for label in labels:
        text = re.sub(r"^(p|q|quantile|percentile)[_ ]?(?=[\d.])", "", label.lower())
        if text in ("(missing)", "na", "mean", "point", "median"):
            meanings[label] = 0.5 if text == "median" else "point"
        elif re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d+)?%?", text):
            numbers[label] = text
        else:
            return None
    values = {label: float(text.rstrip("%")) for label, text in numbers.items()}
    largest = max(values.values(), default=0)
    is_percent = largest > 1 or any(text.endswith("%") for text in numbers.values())
    for label, value in values.items():
        is_thousandths = largest > 100 and re.fullmatch(r"\d\d\d", numbers[label])
        level = rounded_level(value / (1000 if is_thousandths else 100 if is_percent else 1))
        if level > 1:
            return None
        meanings[label] = level if 0 < level < 1 else "extreme"
    return meanings
