"""Text that a spreadsheet would run as a formula. An apostrophe before it keeps it text."""

import re

from offby.array_types import ArrowArray

# Python and Arrow read these patterns alike.
_SPACE = r"[\s\x00-\x20\xa0]*"
_FORMULA = rf"^{_SPACE}[-+=@]"
_DIGITS = r"[$€£¥]?[.,]?[0-9][0-9.,' \xa0]*([eE][-+]?[0-9]+)? ?[%$€£¥]?"
_SIGNED_NUMBER = rf"^{_SPACE}[-+]({_DIGITS}|[iI]nf(inity)?)?{_SPACE}$"  # or a lone dash


def inert(text: str) -> str:
    """The text, after an apostrophe if it starts like a formula and is no signed number."""
    if re.match(_FORMULA, text) and not re.match(_SIGNED_NUMBER, text):
        return "'" + text
    return text


def inert_column(text: ArrowArray) -> tuple[ArrowArray, int]:
    """An Arrow array of strings with `inert` applied to each, and how many cells that changed."""
    import pyarrow.compute as pc  # it is slow to import

    is_formula = pc.match_substring_regex(text, _FORMULA)
    if is_formula.true_count:
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
    if count := is_formula.true_count:
        text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    return text, count
