"""A layout in the making."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from offby.results.layout import Layout, Question


class Draft:
    """Each rule adds its decisions with their reasons, or a question."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def decide(self, reason: str, columns: Iterable[str | None], **fields: Any) -> None:
        """Set fields of the layout. A column keeps the first reason that it is given."""
        reasons = {name: reason for name in columns if name is not None} | self.layout.reasons
        self.layout = replace(self.layout, reasons=reasons, **fields)

    def pass_over(self, reason: str, columns: Iterable[str]) -> None:
        """Leave columns unused that look like part of a forecast. A report names them."""
        columns = list(columns)
        passed = tuple(dict.fromkeys([*self.layout.passed_over, *columns]))
        reasons = self.layout.reasons | dict.fromkeys(columns, reason)
        self.layout = replace(self.layout, passed_over=passed, reasons=reasons)

    def ask(self, text: str, *commands: Iterable[str]) -> None:
        question = Question(text, tuple(filter(None, map(tuple, commands))))
        self.layout = replace(self.layout, questions=(*self.layout.questions, question))


def flags(flag: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
