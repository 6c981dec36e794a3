"""Which columns to read as labels, and what their names say that they may be."""

import re
from collections.abc import Callable
from functools import cached_property
from statistics import median

from offby import names
from offby.layout.draft import Draft
from offby.layout.evidence import Headers, Kind
from offby.layout.formats import Format
from offby.layout.request import Request
from offby.layout.splits import are_yes_and_no, may_mark_a_split, names_a_flag

_NUMBERS_SEEN = 200  # of the number columns, those whose first rows are looked at
_MOST_WHOLES = 12
_LONGEST_LABEL = 200  # characters. Longer text is prose
_RESAMPLE = re.compile(r"(Fold|Repeat|Resample|Bootstrap|Slice)\d+")  # tidymodels' `id`
_OF_A_LEVEL = ("type", "output_type", "boundary", "interval_range")  # as the forecast hubs have


class LabelKinds:
    """Lists of columns, each in the tables' order. A column may be in several."""

    def __init__(
        self, draft: Draft, request: Request, headers: Headers, tool: Format, pairs_files: bool
    ) -> None:
        self.draft, self.request, self.tool = draft, request, tool
        self._header, self._pairs_files = headers.every, pairs_files
        layout = draft.layout
        values = {layout.actual, layout.weight, *(c for m in layout.models for c in m.columns)}
        self._others = [name for name in self._header.names if name not in values]
        self._reserved = [*request.by_columns, *request.show, *filter(None, [layout.cluster])]

    def _named(self, *tests: Callable[[str], bool]) -> list[str]:
        return [name for name in self._others if any(test(name) for test in tests)]

    @cached_property
    def all(self) -> list[str]:
        """Every column of text or dates, and the number columns that may tell rows apart."""
        layout = self.draft.layout
        named = {
            *self.keys,
            *self.reasons,
            *self.of_sides,
            *self.wholes,
            *self.compared,
            *self.flags,
            *self._coded_groups,
            *(self._named(names.names_a_row_number) if self._pairs_files else ()),
        }
        named |= {*self._named(may_mark_a_split, names.names_a_target), *layout.roles()}
        named |= {self.tool.level or "", *self._reserved}
        lead = self._header.leading()
        named |= {lead} if lead is not None and self._header.kind(lead) != "number" else set()
        columns = [
            name for name in self._others if name in named or self._kinds.get(name) in _LABELS
        ]
        is_indexed = lead == "" and (self._header.holds_text("") or self._header.are_files)
        arrays = [n for n in self.request.arrays if n in (*self._reserved, *layout.fold)]
        stated = [n for n in (layout.time, layout.series) if n in self.request.arrays]
        return [
            *columns,
            *[""] * (is_indexed or "" in self.compared),
            *arrays,
            *filter(None, stated),
        ]

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        header = self._header
        numbers = [name for name in self._others if header.is_numeric(name)]
        seen = set(self._others) - set(numbers[_NUMBERS_SEEN:])
        kinds = {name: header.kind(name) for name in self._others if name in seen}
        # A column that is blank at first may hold text later, unless it is of lists or the like.
        return {
            name: kind
            for name, kind in kinds.items()
            if kind != "blank" or header.is_numeric(name) or header.holds_text(name)
            if kind != "text" or median(map(len, header.first_labels(name))) <= _LONGEST_LABEL
        }

    def first_kinds(self, name: str) -> list[Kind]:
        return self._header.kinds(name)

    @property
    def free(self) -> list[str]:
        """Those that the user has given no role. They may be splits, models or targets."""
        layout = self.draft.layout
        taken = {*self._reserved, *layout.fold, *layout.case, layout.series, layout.time}
        return [name for name in self.all if name and name not in taken]

    @cached_property
    def flags(self) -> list[str]:
        """Columns of yes and no, which tell whether one named `train` is about trains."""
        columns = self._kinds if self._named(names_a_flag) else {}
        return [name for name in columns if are_yes_and_no(self._header.first_labels(name))]

    @cached_property
    def folds(self) -> list[str]:
        def labels_resamples(name: str) -> bool:
            labels = self._header.first_labels(name) if name in ("id", "id2") else []
            return bool(labels) and all(map(_RESAMPLE.fullmatch, labels))

        return self._named(names.names_a_fold, labels_resamples)

    @property
    def always_apart(self) -> list[str]:
        """Forecasts with different labels in these are never one, even where no case repeats."""
        layout = self.draft.layout
        return list(dict.fromkeys(filter(None, [layout.cutoff, self.tool.repeat, *self.folds])))

    @property
    def reasons(self) -> list[str]:
        """Those that may explain why a case comes again, the likeliest first."""
        layout = self.draft.layout
        leads = self._named(names.names_an_origin, names.may_name_a_horizon)
        columns = [*self.always_apart, layout.horizon, *layout.fold, *leads]
        columns += [*self._named(names.names_a_repeat), *self.request.by_columns]
        columns += [layout.split_column, *self._named(names.names_a_split)]
        known = (layout.time, layout.series, layout.actual, *layout.numbers)
        return [name for name in dict.fromkeys(columns) if name and name not in known]

    @property
    def of_sides(self) -> list[str]:
        """Those named like models, their settings, quantile levels or samples."""
        tests = (names.names_a_model, names.names_a_setting, names.names_quantile_levels)
        columns = [*self._named(*tests, names.names_a_draw), *self.draft.layout.sides]
        columns += filter(self._header.has, (*self.tool.model_column, *self.tool.quantile_column))
        return [name for name in dict.fromkeys(columns) if name not in self._reserved]

    @property
    def identifiers(self) -> list[str]:
        named = self._named(names.names_an_identifier)
        others = {*self.folds, *self._named(names.names_a_repeat, names.names_a_model)}
        return [name for name in named if name not in others and name != self.draft.layout.series]

    @property
    def _coded_groups(self) -> list[str]:
        named = self._named(names.names_a_group) if len(self.draft.layout.models) > 1 else []
        named = self._named(names.names_a_group) if self._pairs_files or self.of_sides else named
        return [name for name in named if self._kinds.get(name) == "whole"]

    @property
    def groups(self) -> list[str]:
        """Text, and numbers that are named like the codes of groups."""
        texts = [name for name in self.all if self._kinds.get(name) == "text"]
        return [*texts, *self._coded_groups]

    @property
    def dates(self) -> list[str]:
        dates = self._named(names.names_a_time)
        return [n for n in dates if self._kinds.get(n) != "number" and not self.tool.ignores(n)]

    @property
    def keys(self) -> list[str]:
        """Those that are named like part of what a case is."""
        layout, reasons = self.draft.layout, self.reasons
        dates = [name for name in self.dates if name not in reasons or name in self._reserved]
        dates = [name for name in dates if name != layout.cutoff]
        dated = [name for name in dates if self._kinds.get(name) == "date"]
        identifiers = [name for name in self.identifiers if name not in self.request.by_columns]
        keys = [layout.series, *identifiers, layout.time, *(dated or dates)]
        return [name for name in dict.fromkeys(keys) if name]

    @property
    def plain(self) -> list[str]:
        """The other text and dates, which may complete the keys."""
        layout = self.draft.layout
        known = {*self.keys, *self.of_sides, *_OF_A_LEVEL, layout.actual, *layout.numbers}
        known |= set(self.reasons) - set(self.request.by_columns)
        texts = (name for name in self.all if self._kinds.get(name) in _LABELS)
        others = (*self.dates, *self.request.by_columns)
        return [name for name in dict.fromkeys([*texts, *others]) if name not in known]

    @cached_property
    def wholes(self) -> list[str]:
        """Whole numbers, which may complete the keys where rows must be paired."""
        is_long = self._named(names.names_a_model, names.names_quantile_levels)
        if not (is_long or self.draft.layout.sides or self._pairs_files):
            return []
        known = {*self.keys, *self.reasons, *self.of_sides, *_OF_A_LEVEL}
        wholes = [
            name for name, kind in self._kinds.items() if kind == "whole" and name not in known
        ]
        return [name for name in wholes if name not in self.draft.layout.passed_over][:_MOST_WHOLES]

    @property
    def may_repeat(self) -> list[str]:
        """Those under whose labels the same actual values may come again."""
        return [name for name in self.all if name and name != self.draft.layout.series]

    @cached_property
    def everywhere(self) -> set[str]:
        header = self._header
        return {name for name in self._others if header.holders(name) == header.tables}

    @cached_property
    def compared(self) -> list[str]:
        """Those that several tables have, which shows whether their rows pair by position."""
        header = self._header
        if not self._pairs_files or self.draft.layout.case:
            return []
        shared = [name for name in (*self._others, "") if header.holders(name) > 1]
        numbers = [name for name in shared if name and header.is_numeric(name)]
        return [name for name in shared if name not in numbers[_MOST_WHOLES:]]


_LABELS = ("text", "date", "blank")
