"""How the rows with some labels weigh against a table's other rows."""

from dataclasses import dataclass

from offby.layout.evidence import Census

_MOST_LEVELS = 4


@dataclass(frozen=True)
class Share:
    total: float
    others_total: float
    size_ratio: float  # of their mean absolute value to the others'
    mean_ratio: float  # of their mean to the others'

    @classmethod
    def of(cls, census: Census, labels: list[str], apart: list[str]) -> "Share":
        """The labels `apart` are on neither side."""
        chosen = census.among(labels)
        others = ~chosen & ~census.among(apart)
        sizes, means = (
            [sums[side].sum() / max(census.valued[side].sum(), 1) for side in (chosen, others)]
            for sums in (census.sizes, census.sums)
        )
        ratios = (ours / theirs if theirs else 0 for ours, theirs in (sizes, means))
        return cls(census.sums[chosen].sum(), census.sums[others].sum(), *ratios)

    @property
    def is_the_mean(self) -> bool:
        """Whether their mean is the others', as that of margins of equal groups is."""
        return abs(self.mean_ratio - 1) < 2e-4

    @property
    def stands_out(self) -> bool:
        """Enough to be worth a test."""
        return self.size_ratio >= 1.2

    @property
    def is_larger(self) -> bool:
        """Enough to raise a question where the test fails."""
        return self.size_ratio >= 1.5

    @property
    def may_be_margins(self) -> bool:
        """Whether they weigh as the sums or the means of the other rows would."""
        is_weighty = self.stands_out and abs(self.total) >= 0.3 * abs(self.others_total)
        return is_weighty or self.is_a_multiple or self.is_the_mean

    @property
    def outweighs(self) -> bool:
        return self.is_larger and abs(self.total) >= 0.9 * abs(self.others_total)

    @property
    def is_a_multiple(self) -> bool:
        """Whether they hold the sum of the others, once or for each of several levels."""
        return self._is_a_multiple(0.005)

    @property
    def is_roughly_a_multiple(self) -> bool:
        return self._is_a_multiple(0.05) and self.stands_out

    def _is_a_multiple(self, within: float) -> bool:
        times = self.total / self.others_total if self.others_total else 0
        return 0.5 < times < _MOST_LEVELS + 0.5 and abs(times - round(times)) <= within


def rows_with(census: Census, label: str) -> int:
    return int(census.rows[census.among([label])].sum())
