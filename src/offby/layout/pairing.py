"""Rule 4, for several tables: the checks that the right rows, and no others, are paired."""

from itertools import product

from offby import names
from offby.errors import listed
from offby.layout.case_tables import CaseTables
from offby.layout.evidence import RowEvidence

_MOST_COMPARED = 12  # columns


def find_pairing_checks(tables: CaseTables) -> None:
    """Choose the shared columns that will show whether the right rows of a join are paired.

    Copies of the actual values must be equal. Where rows pair by position, and not every table has
    such a copy, shared labels must be equal too, and other shared columns in the same order.
    """
    layout, header = tables.draft.layout, tables.header
    equal = [layout.actual] if _compares_actuals(tables) else []
    aligned = []
    every_table_is_checked = bool(equal) and header.holders(layout.actual) == header.tables
    if not layout.case and not every_table_is_checked:
        shared = [name for name in tables.kinds.shared if name not in layout.sides]
        labels = [name for name in shared if _must_be_equal(tables, name)]
        equal += labels[:_MOST_COMPARED]
        aligned = [name for name in shared if name not in labels][:_MOST_COMPARED]
    reason = "several tables have it, so it must agree in rows that are paired"
    tables.draft.decide(reason, [*equal, *aligned], equal=tuple(equal), aligned=tuple(aligned))


def _compares_actuals(tables: CaseTables) -> bool:
    """Whether several tables have copies of the actual values, which must agree in paired rows.

    A submission's column of that name may be its predictions. And where the user states the keys
    and gives a table of actual values, that table is trusted.
    """
    layout, header = tables.draft.layout, tables.header
    if layout.actual in layout.numbers or header.holders(layout.actual) < 2:
        return False
    has_one_source = sum(rows.has_actual for rows in tables.stacks) == 1
    return header.holds_numbers(layout.actual) and not (tables.stated_keys and has_one_source)


def _must_be_equal(tables: CaseTables, column: str) -> bool:
    """Whether a shared column labels the case, and so must be equal in rows that are paired.

    A split keeps its old row numbers, a feature may be rounded, and each table may name its own
    model, so those may differ. An index counts only if it holds dates.
    """
    kinds = {rows.kind(column) for rows in tables.stacks if rows.has(column)}
    if names.names_a_row_number(column):
        return kinds == {"date"} and all(kind == "date" for kind in tables.header.kinds(column))
    is_a_label = names.names_a_key(column) or bool(kinds & {"text", "date"})
    return is_a_label and not names.names_a_model(column)


def ask_about_renamed_keys(tables: CaseTables) -> None:
    """Ask before tables pair by position, if a key under two names shows that they should not.

    It does so if the two columns have the same labels in another order, or are dates that differ.
    """
    first, last, kinds = tables.stacks[0], tables.rows, tables.kinds
    if tables.draft.layout.actual in tables.draft.layout.equal:  # that check is enough
        return
    keys = [*kinds.identifiers, *kinds.dates, *filter(names.names_a_row_number, kinds.to_read)]
    keys = [name for name in dict.fromkeys(keys) if name and not names.names_an_origin(name)]

    def keys_only_in(rows: RowEvidence, other: RowEvidence) -> list[str]:
        return [name for name in keys if rows.has(name) and not other.has(name)][:_MOST_COMPARED]

    for first_key, last_key in product(keys_only_in(first, last), keys_only_in(last, first)):
        first_in_order, first_in_any_order = first.checksums(first_key)
        last_in_order, last_in_any_order = last.checksums(last_key)
        are_dates = first.kind(first_key) == last.kind(last_key) == "date"
        are_one_key = first_in_any_order == last_in_any_order or are_dates
        if are_one_key and first_in_order != last_in_order:
            tables.draft.ask(
                f"{first_key!r} of {first.name} and {last_key!r} of {last.name} differ row by row, "
                "so the rows may not pair by position. To join on them, give them one name; if "
                "they are unrelated, remove one."
            )
            return


def ask_about_rounded_copies(tables: CaseTables) -> None:
    """Ask before files are stacked, if the first two have the same actual values but for rounding.

    They may be two models of the same cases, which the rounding hid from the test of overlap.
    """
    layout, rows = tables.draft.layout, tables.rows
    are_as_long = rows.file_sizes[0] == rows.file_sizes[1]
    if are_as_long and not layout.repeats and tables.header.nearly_agree(layout.actual):
        tables.draft.ask(
            f"{listed(rows.files[:2])} hold nearly the same values of {layout.actual!r}, so they "
            "may be two models of the same rows. If so, give both the very same values."
        )
