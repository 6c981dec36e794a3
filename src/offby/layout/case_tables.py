"""The tables as the rules about cases see them. A case is one thing that is predicted."""

from collections.abc import Sequence
from functools import cached_property

from offby.layout.draft import Draft
from offby.layout.evidence import BY_ACTUAL, FILE, Header, RowEvidence
from offby.layout.labels import LabelKinds
from offby.layout.overlap import Overlap, overlaps
from offby.options import Options


class CaseTables:
    """What the rules for keys, repeats and pairing share. Its properties follow the draft."""

    def __init__(
        self,
        draft: Draft,
        stacks: list[RowEvidence],
        kinds: LabelKinds,
        header: Header,
        options: Options,
    ) -> None:
        """Each stack is the rows of tables with the same columns. Any of actual values is first."""
        self.draft, self.stacks = draft, stacks
        self.kinds, self.header, self.options = kinds, header, options
        self.rows = stacks[-1]  # which always holds predictions
        self.stated_keys = list(draft.layout.case)

    @property
    def are_joined(self) -> bool:
        """Whether there are tables with different columns, which must be joined side by side."""
        return len(self.stacks) > 1

    @property
    def pairs_rows(self) -> bool:
        """Whether a case is spread over rows that must be paired: of tables, models or levels."""
        layout = self.draft.layout
        return self.are_joined or bool(layout.sides) or layout.files == "models"

    @property
    def sides(self) -> list[str]:
        """The columns of models and of quantile levels so far, and `FILE` if files are models."""
        layout = self.draft.layout
        columns = list(filter(self.rows.has, layout.sides))
        return [*columns, FILE] if layout.files == "models" else columns

    def available(self, columns: Sequence[str]) -> list[str]:
        """Those of the columns that the predictions have, and that are not yet taken for sides."""
        sides = self.sides
        return [name for name in columns if self.rows.has(name) and name not in sides]

    @cached_property
    def overlaps_by_actual(self) -> dict[str, Overlap]:
        """For each column, and for `FILE`, how far the same actual values come under its labels."""
        if not self.rows.has_actual:
            return {}
        columns = self.available(self.kinds.may_repeat_cases)
        if len(self.rows.files) > 1:
            columns.append(FILE)
        return overlaps(self.rows, columns, [BY_ACTUAL])

    def repeats_actuals(self, column: str) -> bool:
        """Whether the actual values come again under a column's labels, as under several seeds."""
        return self.overlaps_by_actual.get(column, Overlap()).bears_out_a_name
