"""The columns that group rows or help to find one. PyArrow loads only where there are some."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.api.columns import Columns
from offby.api.plan import name_of
from offby.api.wanted import ORDER, SERIES, key_of
from offby.engine.parts import Part
from offby.engine.threads import each
from offby.errors import OffbyError
from offby.groups import Grouping, Key
from offby.read import limits
from offby.scan.dataset import Indices, merge_each

if TYPE_CHECKING:
    from offby.read.segments import Rule

_MOST_EXPLORED_LABELS = 200


@dataclass(frozen=True)
class Segments:
    columns: Columns
    rules: dict[str, "Rule"]  # by the column that each reads

    @classmethod
    def of(cls, columns: Columns) -> "Segments":
        plan, store = columns.plan, columns.store
        names = {key_of(name): name for name in (*plan.by, *columns.others)}
        if (series := _series(columns)) is not None:
            names[SERIES] = series
        if not names:
            return cls(columns, {})
        from offby.read import segments

        sample, asked_for = store.sample, set(map(key_of, plan.by))
        most = {c: limits.SEGMENTS if c in asked_for else _MOST_EXPLORED_LABELS for c in names}
        usable = [
            column
            for column, name in names.items()
            if column in asked_for or not segments.is_identifier(sample[column], name, len(store))
        ]
        caps = {c: segments.most_distinct(sample[c], names[c], most[c]) for c in usable}
        if SERIES in caps:
            caps[SERIES] = most[SERIES]  # numbered series are not banded
        caps = {column: cap for column, cap in caps.items() if cap}
        found = store.fold(
            lambda part, _: each(lambda c: segments.Distinct.of(part[c], caps[c]), caps), merge_each
        )
        distinct = dict(zip(caps, found, strict=True))
        rules = {}
        for column in usable:
            name = names[column]
            if rule := segments.rule_for(name, sample[column], distinct.get(column), most[column]):
                rules[column] = rule
            elif column in asked_for:
                raise OffbyError(
                    f"{name!r} has too many different values, as by takes at most "
                    f"{limits.SEGMENTS:,}. Group them first, or choose a coarser column."
                )
        return cls(columns, rules)

    @staticmethod
    def codes(rules: dict[str, "Rule"], part: Part) -> Part:
        found = each(lambda column: rules[column].codes(part[column]), rules)
        return {
            Key(r.name, []).codes: codes for r, codes in zip(rules.values(), found, strict=True)
        }

    @property
    def by(self) -> list[Key]:
        return [key for key in self._keys if key.column in self.columns.plan.by]

    @property
    def others(self) -> list[Key]:
        return [key for key in self._keys if key.column not in self.columns.plan.by]

    def labels(self, rows: Indices) -> list[Grouping]:
        """For these input rows, the columns that the user named, which help to find a row."""
        return self._groupings(rows, [key_of(name) for name in self.columns.plan.by])

    def groupings(self, rows: Indices) -> list[Grouping]:
        return self._groupings(rows, list(self.rules))

    @property
    def _keys(self) -> list[Key]:
        return [Key(rule.name, rule.labels) for rule in self.rules.values()]

    def _groupings(self, rows: Indices, grouped: list[str]) -> list[Grouping]:
        plan, series = self.columns.plan, _series(self.columns)
        if not grouped and plan.order is None and series is None:
            return []
        from offby.read import keys, segments

        part, found = self.columns.store.take(rows), []
        if series is not None:
            found.append(segments.labels(part[SERIES], series))
        if plan.time is not None:
            name = name_of(plan.time, "time")
            times: Any = keys.plain_values(keys.as_time(part[ORDER], name, str))
            found.append(Grouping(name, np.zeros(len(rows), np.intp), [], times))
        elif plan.cluster is not None:
            found.append(segments.labels(part[ORDER], name_of(plan.cluster, "cluster")))
        return found + [self.rules[column].grouping(part[column]) for column in grouped]


def _series(columns: Columns) -> str | None:
    """Unless it has another role already, the series names rows and is searched for faults."""
    plan = columns.plan
    name = name_of(plan.series, "series")
    taken = plan.series is None or name in (*plan.by, name_of(plan.order, ""))
    return None if taken else name
