"""How the rows with some labels weigh against a table's other rows: a cheap sign of totals."""

from dataclasses import dataclass

from offby.array_types import Floats, Mask
from offby.layout.evidence import Census

_MOST_LEVELS = 4  # of totals and subtotals, each of which holds the whole sum once
_STANDS_OUT, _LARGER = 1.2, 1.5  # times the size of the other rows
_WEIGHTY, _NEARLY_ALL = 0.3, 0.9  # shares of the other rows' sum
_SAME_MEAN = 2e-4  # a relative gap
_CLOSELY, _ROUGHLY = 0.005, 0.05  # gaps from a whole multiple


@dataclass(frozen=True)
class Share:
    """The values of the rows with some labels, which may be totals, against those of the others."""

    total: float
    others_total: float
    size_ratio: float  # of their mean absolute value to the others'
    mean_ratio: float  # of their mean to the others'

    @classmethod
    def of(cls, census: Census, labels: list[str], ignored: list[str]) -> "Share":
        """The share of the rows with `labels`, against all the others but those `ignored`."""
        chosen = census.entries_of(labels)
        others = ~chosen & ~census.entries_of(ignored)

        def mean(sums: Floats, entries: Mask) -> float:
            return float(sums[entries].sum() / max(census.rows_with_values[entries].sum(), 1))

        def ratio_of_means(sums: Floats) -> float:
            of_others = mean(sums, others)
            return mean(sums, chosen) / of_others if of_others else 0

        return cls(
            total=census.sums[chosen].sum(),
            others_total=census.sums[others].sum(),
            size_ratio=ratio_of_means(census.absolute_sums),
            mean_ratio=ratio_of_means(census.sums),
        )

    @property
    def is_the_mean(self) -> bool:
        """Whether the rows' mean is the others', as that of margins of equal groups is."""
        return abs(self.mean_ratio - 1) < _SAME_MEAN

    @property
    def stands_out(self) -> bool:
        """Whether the rows are enough larger than the others to be worth a test of their sums."""
        return self.size_ratio >= _STANDS_OUT

    @property
    def is_larger(self) -> bool:
        """Whether the rows are enough larger than the others to ask about, even if no sums."""
        return self.size_ratio >= _LARGER

    @property
    def may_be_margins(self) -> bool:
        """Whether the rows weigh as the sums or the means of the other rows would."""
        is_weighty = self.stands_out and abs(self.total) >= _WEIGHTY * abs(self.others_total)
        return is_weighty or self.is_a_multiple or self.is_the_mean

    @property
    def outweighs(self) -> bool:
        """Whether the rows are larger, and hold about as much as all the others, as totals do."""
        return self.is_larger and abs(self.total) >= _NEARLY_ALL * abs(self.others_total)

    @property
    def is_a_multiple(self) -> bool:
        """Whether the rows hold the sum of the others, once or for each of several levels."""
        return self._is_a_multiple(within=_CLOSELY)

    @property
    def is_roughly_a_multiple(self) -> bool:
        """Whether the rows stand out, and come near such a sum, as totals that lack a row would."""
        return self._is_a_multiple(within=_ROUGHLY) and self.stands_out

    def _is_a_multiple(self, within: float) -> bool:
        """Whether the rows' sum over the others' is `within` so much of a small whole number."""
        times = self.total / self.others_total if self.others_total else 0
        return 0.5 < times < _MOST_LEVELS + 0.5 and abs(times - round(times)) <= within
