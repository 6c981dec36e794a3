"""The columns that are still free to be the actual values or a part of a forecast."""

from collections.abc import Collection

from offby import names
from offby.layout.draft import Draft
from offby.layout.evidence import Header, Headers
from offby.layout.formats import Format
from offby.layout.ranges import families_in
from offby.layout.request import Request
from offby.layout.split_labels import names_a_flag

MOST_COLUMNS_COMPARED = 200  # by their first rows, so that a very wide table stays quick


class ColumnPool:
    """What the rules for the actual values and for the models both start from.

    To make one also passes over any column of training predictions that has a held-out twin.
    """

    def __init__(self, draft: Draft, request: Request, headers: Headers, tool: Format) -> None:
        self.draft, self.request, self.headers, self.tool = draft, request, headers, tool
        layout, header = draft.layout, headers.every
        self.models_are_stated = bool(layout.models)

        # A column in `by` or `show` has no other role, unless its name insists on one.
        insisting = set(filter(names.names_a_role, (*request.by_columns, *request.show)))
        with_roles = {*(request.named - insisting), *layout.roles()}
        of_training = [name for name in _training_twins(header.names) if name not in request.named]
        draft.pass_over("it has a twin for the held-out rows", of_training)

        # The columns that can be neither the actual values nor a part of a forecast.
        self.taken = with_roles - {*layout.numbers, layout.actual}
        self.taken |= {
            name for name in header.names if tool.ignores(name) or _explains_repeats(name, header)
        }
        self.taken |= set(of_training)
        # The quantiles and bounds among the others, grouped by the name that they share.
        self.families = families_in(
            header, [name for name in header.names if name not in self.taken]
        )

    @property
    def in_ranges(self) -> set[str]:
        """The columns that are quantiles or bounds of a range, and so are no point predictions."""
        ranges = [family for family in self.families if family.is_a_range]
        return {name for family in ranges for name in family.columns}

    def drop_families_with(self, actual: str) -> None:
        """Give up any range that holds the actual values, as temp_low and temp_high may."""
        self.families = [family for family in self.families if actual not in family.columns]


def numbers_in(header: Header, taken: Collection[str]) -> list[str]:
    """The columns that may hold amounts, other than those that are `taken`.

    One with a bare role for a name, such as `actual`, counts even if it does not look numeric.
    """
    spelled = {header.find(name) for name in taken if header.has(name)}
    untaken = [name for name in header.names if name not in spelled and not _numbers_rows(name)]
    return [
        name
        for name in untaken
        if header.is_numeric(name) or (names.names_a_role(name) and not names.stem(name))
    ]


def _numbers_rows(name: str) -> bool:
    """Whether a column is named like a row number or an id, whose digits measure nothing."""
    words = names.words(name)
    return names.names_a_row_number(name) or "id" in (*words[:1], *words[-1:]) or name == ".row"


def _training_twins(columns: list[str]) -> list[str]:
    """The training columns that have a held-out twin, such as ridge_train beside ridge_test."""

    def splits_named(name: str) -> set[str | None]:
        return {names.split_of(word) for word in names.words(name)} - {None}

    def other_words(name: str) -> tuple[str, ...]:
        return tuple(word for word in names.words(name) if not names.split_of(word))

    held_out = {other_words(name) for name in columns if splits_named(name) - {"training"}} - {()}
    training = [name for name in columns if splits_named(name) == {"training"}]
    return [name for name in training if other_words(name) in held_out and not names_a_flag(name)]


def _explains_repeats(name: str, header: Header) -> bool:
    """Whether a column says why a case comes again, as a horizon does, and so holds no amount.

    A `sim` may number samples or hold simulated values. Fractions show it to be the second.
    """
    tests = (
        names.names_a_horizon,
        names.may_name_a_horizon,
        names.names_an_origin,
        names.names_a_repeat,
        names.names_a_fold,
        names.names_quantile_levels,
    )
    numbers_samples = names.names_a_draw(name) and header.kind(name) != "number"
    return numbers_samples or any(test(name) for test in tests)
