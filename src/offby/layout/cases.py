"""Rule 4: what one case is, how tables pair, and which columns explain that a case comes again."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np

from offby import names
from offby.errors import listed
from offby.layout import sides
from offby.layout.draft import Draft
from offby.layout.evidence import FILE, Basis, Crossing, Header, Repeats, RowEvidence
from offby.layout.labels import LabelKinds
from offby.layout.overlap import Overlap, times_each_comes
from offby.options import Options

_MOST_COMPARED = 12
_MOST_SUSPECTS = 200


class CaseRules:
    """`stacks` have the actual values first, and `rows` is the last of them."""

    def __init__(
        self,
        draft: Draft,
        stacks: list[RowEvidence],
        kinds: LabelKinds,
        header: Header,
        options: Options,
    ) -> None:
        self.draft, self.stacks, self.rows = draft, stacks, stacks[-1]
        self.kinds, self.header, self.options = kinds, header, options
        self.stated = list(draft.layout.case)
        self.keys = self.stated

    @property
    def pairs_rows(self) -> bool:
        layout = self.draft.layout
        return len(self.stacks) > 1 or bool(layout.sides) or layout.files == "models"

    @property
    def _sides(self) -> list[str]:
        layout = self.draft.layout
        return [*filter(self.rows.has, layout.sides), *[FILE] * (layout.files == "models")]

    def _held(self, columns: Sequence[str]) -> list[str]:
        return [name for name in columns if self.rows.has(name) and name not in self._sides]

    @cached_property
    def _by_value(self) -> dict[str, Overlap]:
        """For each column, whether the same actual values come under each of its labels."""
        columns = self._held(self.kinds.may_repeat) if self.rows.has_actual else []
        files = [FILE] * (self.rows.has_actual and len(self.rows.files) > 1)
        return sides.overlaps(self.rows, [*columns, *files], [((), True)])

    def find_sides(self) -> None:
        """Settles the keys too, as far as they are needed to tell."""
        rows, kinds = self.rows, self.kinds
        bases: list[Basis] = [((), True)] * rows.has_actual
        if self.stated:
            bases = [(tuple(self.stated), False)]
        elif len(self.stacks) > 1:
            self.keys = self._shared_keys()
            bases += [(tuple(self.keys), False)] * bool(self.keys)
        else:
            self.keys = self._own_keys()
            is_a_case = self.keys and _tell_the_actual(rows.repeats(self.keys))
            bases += [(tuple(self.keys), False)] * bool(is_a_case)
        paired_rows = sum(self.stacks[0].file_sizes) if len(self.stacks) > 1 else 0
        sides.ask_about_kinds(self.draft, rows, kinds.tool)
        for stack in self.stacks[len(self.stacks) > 1 and not rows.has_actual :]:
            sides.find_sides(self.draft, stack, kinds, bases, paired_rows)
        draws = [name for name in self._held(kinds.free) if names.names_a_draw(name)]
        given = [name for name in self._sides if name != FILE]
        by_draw = bases if self.stated or len(self.stacks) > 1 else bases[:1]
        sides.ask_about_samples(self.draft, sides.overlaps(rows, draws, by_draw, given))
        sides.ask_about_targets(self.draft, rows, self._held(kinds.free), self.keys)

    def _shared_keys(self) -> list[str]:
        """The fewest columns of all the tables that tell the first one's rows apart."""
        kinds, first = self.kinds, self.stacks[0]
        shared = [n for n in kinds.all if all(rows.has(n) for rows in self.stacks)]
        shared = [n for n in shared if n in kinds.everywhere and n not in kinds.of_sides]
        keys = [name for name in kinds.keys if name in shared]
        others = [name for name in (*kinds.reasons, *kinds.plain) if name in shared]
        others += [name for name in kinds.wholes if name in shared] if keys or others else []
        return _completed(first, keys, others, []) or []

    def _own_keys(self) -> list[str]:
        """The columns that are named like keys, and any others that they need to tell a case."""
        rows, found = self.rows, self._by_value
        named_sides = {*self.kinds.of_sides, FILE}
        again = [
            n for n, o in found.items() if o.bears_out_a_name if n in named_sides or o.is_shared
        ]
        keys = [name for name in self._held(self.kinds.keys) if name not in again]
        plain = [name for name in self._held(self.kinds.plain) if name not in again]
        wholes = [name for name in self._held(self.kinds.wholes) if name not in again]
        if side := next(iter([*self._sides, *(n for n in again if n in named_sides)]), None):
            keys, plain, wholes = (self._of_the_case(own, side) for own in (keys, plain, wholes))
        elif not keys:
            return []
        reasons = self._held(self.kinds.reasons)
        explaining = [*self._sides, *again, *reasons, *self._held(self.kinds.of_sides)]
        if keys and _tell_the_actual(rows.repeats(keys)):
            return keys
        complete = _completed(rows, keys, [*plain, *wholes], explaining)
        return complete or list(dict.fromkeys([*keys, *plain]))

    def _of_the_case(self, columns: list[str], side: str) -> list[str]:
        """Those that a case has under every side, as a row's number and a run's time are not."""
        crossings = [Crossing(keys, True, side) for keys in [(), *((name,) for name in columns)]]
        alone, *others = (Overlap.of(tally).matched for tally in self.rows.tallies(crossings))
        return [name for name, share in zip(columns, others, strict=True) if share >= 0.6 * alone]

    def find_repeats(self, rows: RowEvidence) -> None:
        """`rows` are those in which no case may come twice unexplained."""
        draft, keys = self.draft, [name for name in self.keys if name not in self._sides]
        origins = self._origins_among(rows, keys)
        keys = [name for name in keys if name not in origins]
        reasons = [name for name in self._held(self.kinds.reasons) if name not in keys]
        dates = [name for name in self._held(self.kinds.dates) if name not in keys]
        reasons += [*origins, *(n for n in dates if self._comes_again(n) or not rows.has_actual)]
        reasons = list(dict.fromkeys(reasons))
        repeats = [name for name in self._held(self.kinds.always_apart) if name not in keys]
        repeats = [n for n in repeats if not self.pairs_rows or n == draft.layout.cutoff]
        left = rows.repeats([*keys, *self._sides, *repeats]) if keys else None
        for name in (name for name in reasons if name not in repeats):
            if left is None:
                repeats += [name] if self._comes_again(name) else []
            elif left.rows:
                fewer = rows.repeats([*keys, *self._sides, *repeats, name])
                is_due = self.stated or self.pairs_rows or _tell_the_actual(left)
                if fewer.rows < left.rows and (is_due or self._comes_again(name)):
                    repeats, left = [*repeats, name], fewer
        is_excused = self.options.independent or bool(draft.layout.cluster)
        is_excused = is_excused and not self.options.sum_to  # a copy would be added twice
        is_explained = not self._ask_about_columns(rows, keys, repeats, left, is_excused)
        if left and left.rows and not self.stated and len(self.stacks) == 1:
            if _tell_the_actual(left) and is_explained and not is_excused:
                self._ask_about_copies(keys, left)
            keys = self._with_the_actual(rows, keys, repeats) if self.pairs_rows else []
        elif not keys and self.pairs_rows and len(self.stacks) == 1:
            keys = self._with_the_actual(rows, keys, repeats)
        reason = (
            "with the other keys, it tells the cases apart" if keys[1:] else "it tells cases apart"
        )
        draft.decide(reason, keys, case=tuple(keys))
        draft.decide("a case may come once for each of its labels", repeats, repeats=tuple(repeats))
        self._find_cutoff(rows, keys, repeats)
        self._ask_about_named_runs(rows, repeats)
        leads = [name for name in (*repeats, *keys) if names.may_name_a_horizon(name)]
        if leads and draft.layout.time and not (draft.layout.horizon or draft.layout.cutoff):
            draft.decide("", [], horizon=leads[0])
        self._find_identifiers(rows, repeats, is_explained and not is_excused)
        if len(self.stacks) > 1:
            self._find_checks()
        if len(self.stacks) > 1 and not draft.layout.case:
            self._ask_about_renamed_keys()
        if not self.pairs_rows and len(rows.files) > 1 and not rows.are_parts:
            self._ask_about_rounded_copies()

    def _origins_among(self, rows: RowEvidence, keys: list[str]) -> list[str]:
        """Of two dates, the one that the actual value does not depend on, such as a run's date."""
        dates = [n for n in keys if rows.has(n) and rows.kind(n) == "date"]
        for name in dates if len(dates) > 1 and rows.has_actual and not self.stated else ():
            left = rows.repeats([*(key for key in keys if key != name), *self._sides])
            if name != self.draft.layout.time and left.rows and _tell_the_actual(left):
                return [name]
        return []

    def _find_cutoff(self, rows: RowEvidence, keys: list[str], repeats: list[str]) -> None:
        """A date that tells forecasts of one case apart, and is never after the case's own."""
        layout = self.draft.layout
        times = [layout.time] if layout.time else [n for n in keys if n in self.kinds.dates]
        if layout.cutoff or len(times) != 1 or not rows.has(times[0]):
            return
        for name in [name for name in repeats if rows.precedes(name, times[0])][:1]:
            is_optional = layout.time_is_optional or layout.time is None
            self.draft.decide("", [], cutoff=name, time=times[0], time_is_optional=is_optional)

    def _ask_about_named_runs(self, rows: RowEvidence, repeats: list[str]) -> None:
        for name in (name for name in repeats if name in self.kinds.free):
            if rows.kind(name) == "text" and sides.name_models(sides.labels_of(rows, name)):
                self.draft.ask(
                    f"The labels of {name!r} are named like models. If they are, give it as "
                    "--model-column. If they are repeats of one model, give it as --fold.",
                    ["--model-column", "+".join([*self.draft.layout.model_column, name])],
                )

    def _comes_again(self, column: str) -> bool:
        return self._by_value.get(column, Overlap()).bears_out_a_name

    def _with_the_actual(self, rows: RowEvidence, keys: list[str], repeats: list[str]) -> list[str]:
        """Where the keys do not tell the cases apart, their actual values may. Or else position."""
        keys = [*keys, self.draft.layout.actual]
        return [] if rows.repeats([*keys, *self._sides, *repeats]).rows else keys

    def _ask_about_columns(
        self,
        rows: RowEvidence,
        keys: list[str],
        repeats: list[str],
        left: Repeats | None,
        excused: bool,
    ) -> bool:
        """Whether the cases come again under the labels of a column that does not explain that."""
        known = [*keys, *repeats, *self.kinds.reasons, *self.kinds.dates]
        columns = [name for name in self._held(self.kinds.may_repeat) if name not in known]
        bases: list[Basis] = [((), True)] * rows.has_actual
        if left and left.rows and (_tell_the_actual(left) or not rows.has_actual):
            bases.append((tuple(keys), False))
        found = sides.overlaps(rows, columns, bases, [*self._sides, *repeats])
        named = [n for n in columns if n in self.kinds.of_sides and found[n].bears_out_a_name]
        others = [] if excused else [name for name in columns if found[name].is_shared]
        if named and not any(map(names.names_a_draw, named)):
            models = "+".join([*self.draft.layout.model_column, *named])
            self.draft.ask(
                f"The same cases come again for each label of {listed(named)}, and would be "
                "scored as one model. If those are models, say so with --model-column "
                "(model_column= in Python), and if quantile levels, with --quantile-column. "
                "Give repeated fits of one model as --fold, and anything else as --by.",
                ["--model-column", models],
            )
        elif others and not named:
            self.draft.ask(
                f"The same cases come again for each label of {listed(others)}. Give a column of "
                "models as --model-column, one of quantile levels as --quantile-column, and one "
                "of repeats as --fold or --by; or keep one label with --where.",
                ["--model-column", "+".join([*self.draft.layout.model_column, "NAME"])],
            )
        return bool(named or others)

    def _ask_about_copies(self, keys: list[str], left: Repeats) -> None:
        advice = (
            "Give a column of models as --model-column, or one of repeats as --fold; call that of "
            "the forecasts' origins cutoff. Otherwise remove the copies"
        )
        if len(self.rows.files) > 1:
            advice = f"If they are of different models, make one file for each. {advice}"
        elif not self.options.sum_to:
            advice += f", or score them all with --cluster {keys[0]!r}"
        self.draft.ask(
            f"Rows come twice with the same {listed(keys)} and actual value, as at "
            f"{' and '.join(left.places)}. {advice}."
        )

    def _ask_about_rounded_copies(self) -> None:
        actual, sizes = self.draft.layout.actual, self.rows.file_sizes
        if (
            sizes[0] == sizes[1]
            and not self.draft.layout.repeats
            and self.header.nearly_agree(actual)
        ):
            self.draft.ask(
                f"{listed(self.rows.files[:2])} hold nearly the same values of {actual!r}, so they "
                "may be two models of the same rows. If so, give both the very same values."
            )

    def _ask_about_renamed_keys(self) -> None:
        """Tables that would pair by position may show under two names that they should not."""
        first, last, kinds = self.stacks[0], self.rows, self.kinds
        if self.draft.layout.actual in self.draft.layout.equal:
            return
        keys = [*kinds.identifiers, *kinds.dates, *filter(names.names_a_row_number, kinds.all)]
        keys = [name for name in dict.fromkeys(keys) if name and not names.names_an_origin(name)]
        ours, theirs = (
            [name for name in keys if rows.has(name) and not other.has(name)][:_MOST_COMPARED]
            for rows, other in ((first, last), (last, first))
        )
        for one, other in product(ours, theirs):
            (order, labels), (its_order, its_labels) = first.checksums(one), last.checksums(other)
            are_dates = first.kind(one) == last.kind(other) == "date"
            if order != its_order and (labels == its_labels or are_dates):
                self.draft.ask(
                    f"{one!r} of {first.name} and {other!r} of {last.name} differ row by row, so "
                    "the rows may not pair by position. To join on them, give them one name; if "
                    "they are unrelated, remove one."
                )
                return

    def _find_identifiers(self, rows: RowEvidence, repeats: list[str], may_ask: bool) -> None:
        """Where each actual value comes equally often, it tells its case as an identifier would."""
        layout = self.draft.layout
        identifiers = [name for name in self.kinds.identifiers if name not in layout.sides]
        if rows.has_actual and not (layout.series or layout.cutoff):
            explained = [tuple(self._sides), (*self._sides, *repeats)]
            tallies = rows.tallies([Crossing(given, True, None) for given in explained])
            before, after = map(times_each_comes, tallies)
            identifiers += [layout.actual] * (before > 1)
            if (
                after > 1
                and may_ask
                and not layout.questions
                and (suspects := self._suspects(after))
            ):
                self.draft.ask(
                    f"Each actual value comes {after} times, and the rows may differ in "
                    f"{listed(suspects)}. Give a column of models as --model-column, or one of "
                    "repeats as --fold. If the rows are all different cases, add --independent.",
                    ["--model-column", "NAME"],
                )
        self.draft.decide("named like an identifier", identifiers, identifiers=tuple(identifiers))

    def _suspects(self, times: int) -> list[str]:
        """The number columns that were not read, and may have a label for each of `times`."""
        used = {*self.draft.layout.roles(), *self.draft.layout.passed_over, *self.kinds.all}
        columns = [name for name in self.header.names if name not in used][:_MOST_SUSPECTS]
        firsts = {name: self.header.first_numbers(name) for name in columns}
        return [n for n, own in firsts.items() if own is not None and len(np.unique(own)) <= times]

    def _find_checks(self) -> None:
        """What else the tables share shows whether the right rows are paired."""
        layout, kinds = self.draft.layout, self.kinds
        holders = [rows for rows in self.stacks if rows.has_actual]
        has_copy = layout.actual not in layout.numbers and self.header.holders(layout.actual) > 1
        has_copy = has_copy and self.header.holds_numbers(layout.actual)
        equal = [layout.actual] * (has_copy and not (self.stated and len(holders) == 1))
        aligned = []
        if not layout.case and not (
            equal and self.header.holders(layout.actual) == self.header.tables
        ):
            shared = [name for name in kinds.compared if name not in layout.sides]
            are_keys = {name: self._is_a_key(name) for name in shared}
            equal += [name for name in shared if are_keys[name]][:_MOST_COMPARED]
            aligned = [name for name in shared if not are_keys[name]][:_MOST_COMPARED]
        reason = "several tables have it, so it must agree in rows that are paired"
        self.draft.decide(reason, [*equal, *aligned], equal=tuple(equal), aligned=tuple(aligned))

    def _is_a_key(self, name: str) -> bool:
        """A split keeps its old row numbers, and a feature may be rounded, so those may differ."""
        kinds = {rows.kind(name) for rows in self.stacks if rows.has(name)}
        if names.names_a_row_number(name):
            return kinds == {"date"} and all(k == "date" for k in self.kinds.first_kinds(name))
        is_label = names.names_a_key(name) or bool(kinds & {"text", "date"})
        return is_label and not names.names_a_model(name)


def _tell_the_actual(repeats: Repeats) -> bool:
    """Whether rows with the same keys are the same case, and not, say, one customer's orders."""
    return repeats.agreeing >= 0.9


def _completed(
    rows: RowEvidence, keys: list[str], others: list[str], explaining: list[str]
) -> list[str] | None:
    """The keys and the fewest of `others` with which no row comes twice, but for `explaining`."""
    explaining = [name for name in dict.fromkeys(explaining) if name not in keys]

    def repeats(columns: list[str]) -> int:
        return rows.repeats([*columns, *explaining]).rows

    if keys and not repeats(keys):
        return keys
    others = [name for name in dict.fromkeys(others) if name not in keys]
    if not others or repeats([*keys, *others]):
        return None
    for name in reversed(others.copy()):
        rest = [other for other in others if other != name]
        if (keys or rest) and not repeats([*keys, *rest]):
            others = rest
    return [*keys, *others]
