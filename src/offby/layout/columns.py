"""Rule 3: the actual values and the models, as their names propose them."""

from collections import Counter
from dataclasses import replace

from offby import names, vocabulary
from offby.errors import OffbyError, UnclearColumnsError, listed
from offby.layout.actual import (
    ActualCandidate,
    SeveralTargetsError,
    among,
    find_actual,
    numbers_in,
    several_targets,
    targets_of,
)
from offby.layout.draft import Draft, flags
from offby.layout.evidence import Header, Headers
from offby.layout.formats import Format, first_of
from offby.layout.likeness import first_likeness, is_the_difference
from offby.layout.ranges import Family, with_ranges
from offby.layout.request import Request
from offby.layout.splits import names_a_flag
from offby.layout.stated import families_in
from offby.layout.witness import SAY_MODELS, Doubts
from offby.results.layout import Forecast

_COLUMNS_COMPARED = 200
_FEWEST_SAMPLES = _FEWEST_PERIODS = 3


class ColumnRules:
    """Fills in the actual values and the models, where the user has named none."""

    def __init__(self, draft: Draft, request: Request, headers: Headers, tool: Format) -> None:
        self.draft, self.request, self.headers, self.tool = draft, request, headers, tool
        layout, every = draft.layout, headers.every
        # A column in `by` or `show` has no other role, unless its name insists on one.
        insisting = {n for n in (*request.by_columns, *request.show) if names.names_a_role(n)}
        taken = {*request.named - insisting, *layout.roles()} - {*layout.numbers, layout.actual}
        self.taken = taken | {n for n in every.names if tool.ignores(n) or _is_a_reason(n, every)}
        of_training = [name for name in _training_twins(every.names) if name not in request.named]
        draft.pass_over("it has a twin for the held-out rows", of_training)
        self.taken |= set(of_training)
        self.families = families_in(every, [n for n in every.names if n not in self.taken])

    def propose(self, needs_predictions: bool) -> Doubts:
        """By names alone. UnclearColumnsError where those do not tell."""
        candidate = None if self.draft.layout.actual else self._actual()
        if candidate:
            self.draft.decide(candidate.reason, [candidate.column], actual=candidate.column)
        actual = self.request.shown(self.draft.layout.actual)
        self.families = [family for family in self.families if actual not in family.columns]
        doubts, models = Doubts(), list(self.draft.layout.models)
        if not (is_named := bool(models)):
            models, doubts = self._models(actual)
        models = self._with_ranges(models, actual)
        if not models and needs_predictions:
            raise self._unclear_models(actual, candidate is None or candidate.is_sure)
        self._decide_on(models, actual)
        if candidate and not candidate.is_sure and not is_named:
            self._refuse_another_target(actual, models)
        if not is_named:
            ranges = [model.name for model in models if model.point is None]
            foreign = [name for name in ranges if _is_foreign(name, actual)]
            doubts = replace(doubts, perhaps_features=[*doubts.perhaps_features, *foreign])
        doubts = replace(doubts, ranges=self._ranges_in_doubt(models))
        if candidate and not candidate.is_sure and models:
            return replace(doubts, actual=replace(candidate, rivals=self._close_rivals(candidate)))
        return doubts

    @property
    def _in_ranges(self) -> set[str]:
        return {name for family in self.families if family.is_whole for name in family.columns}

    def _ranges_in_doubt(self, models: list[Forecast]) -> list[Family]:
        """Those in use that may be settings, as ridge_0.1 may, or features, as a bare p95 may."""
        used = {name for model in models for name in model.ends if name not in model.texts}
        return [
            family
            for family in self.families
            if used.intersection(family.columns) and used.issuperset(family.columns)
            if not (family.is_marked and family.name)
        ]

    def _actual(self) -> ActualCandidate:
        headers, layout = self.headers, self.draft.layout
        if name := first_of(self.tool.actual, headers.actuals):
            return ActualCandidate(headers.every.find(name), f"as {self.tool.tool} names it", True)
        points = [self.request.shown(column) for column in layout.numbers]
        points = points or [*filter(None, [first_of(self.tool.point, headers.predictions)])]
        # A submission may name its predictions as the file of actuals names those.
        apart = [name for name in points if headers.apart and headers.predictions.has(name)]
        taken = {*self.taken, *self._in_ranges, *(set(points) - set(apart))}
        numbers = [n for n in numbers_in(headers.actuals, taken) if not _is_a_sample(n)]
        offered = numbers_in(headers.predictions, self.taken | self._in_ranges)
        # In predicted_loss beside actual_loss, the loss is what is measured.
        stems = {names.stem(name) for name in numbers if not names.names_a_prediction(name)}
        named = [
            n for n in offered if _is_model(n, names.stem(n) if names.stem(n) in stems else None)
        ]
        predicted = points or _surest(named)
        if self.tool.other_numbers_are_models and not (predicted or headers.apart):
            numbers = [name for name in numbers if names.names_a_role(name)]
        elif not predicted and not headers.apart and len(numbers) > 1:
            numbers = [name for name in numbers if not names.names_a_learner(name)] or numbers
        try:
            found = find_actual(numbers, predicted, offered if headers.apart else None)
        except SeveralTargetsError:
            raise
        except UnclearColumnsError:
            self._refuse_periods_as_columns(numbers)
            point = "".join([*predicted, *filter(names.names_a_learner, offered)][:1])
            if not (point and (nearest := self._actual_by_values(numbers, point))):
                raise
            found = nearest
        return replace(found, column=headers.every.find(found.column))

    def _refuse_another_target(self, actual: str, models: list[Forecast]) -> None:
        """Beside temp and temp_forecast, `prediction` and `xgboost` may be of the load."""
        header = self.headers.every
        numbers = numbers_in(header, {*self.taken, *self._in_ranges, actual})[:_COLUMNS_COMPARED]
        unowned = [
            name
            for name in numbers
            if (names.names_a_learner(name) and self._may_be_a_model(name, actual))
            or (names.names_a_prediction(name) and not _is_foreign(name, ""))
        ]
        strays = [name for name in unowned if not first_likeness(header, actual, name).follows]
        others = [n for n in numbers if n not in unowned and not names.names_a_prediction(n)]
        others = [name for name in others if not names.names_no_outcome(name)]

        def is_of(other: str, name: str) -> bool:
            """A poor model follows the last value, too, and so must be nothing like the actual."""
            ours, theirs = (first_likeness(header, column, name) for column in (actual, other))
            return theirs.follows and (ours.is_unlike or ours.correlation < 0.2)

        for other in others if strays else ():
            if own := [name for name in strays if is_of(other, name)]:
                points = [model.name for model in models if model.name not in strays]
                raise several_targets({other: own} | ({actual: points} if points else {}))

    def _refuse_periods_as_columns(self, numbers: list[str]) -> None:
        if len(periods := self.headers.actuals.are_periods(numbers)) >= _FEWEST_PERIODS:
            raise UnclearColumnsError(
                f"This table has a column for each period, such as {listed(periods[:2])}. offby "
                "needs a row for each, with a column of actual values and one of predictions. "
                "Reshape it with Excel's Unpivot Columns, or with pandas' melt and pivot."
            )

    def _actual_by_values(self, numbers: list[str], point: str) -> ActualCandidate | None:
        """Where no name tells, a column of errors may; or a tool that always writes the actual."""
        header = self.headers.actuals
        errors = [name for name in numbers if names.names_an_error(name)]
        others = [n for n in numbers if n not in errors and not names.names_a_prediction(n)]
        others = others[:_COLUMNS_COMPARED]
        for error in errors:
            if len(fits := [n for n in others if is_the_difference(header, error, n, point)]) == 1:
                return ActualCandidate(
                    fits[0], f"{error} is its difference from {point}", is_sure=True
                )
        named = [name for name in others if names.parse(name).role == "actual"]
        reason = "named like an actual value, and nearest to the predictions"
        if self.tool.holds_the_actual and not named:
            named, reason = others, f"{self.tool.tool} writes the outcome, and this is the nearest"
        likeness = {name: first_likeness(header, name, point) for name in named}
        near = [
            n
            for n, own in likeness.items()
            if not (own.is_empty or own.differs_in_size or own.is_far)
        ]
        if not near or (len(near) > 1 and not self.tool.holds_the_actual):
            return None
        nearest = min(near, key=lambda name: likeness[name].miss)
        return ActualCandidate(
            nearest, reason, rivals=tuple(name for name in others if name != nearest)
        )

    def _models(self, actual: str) -> tuple[list[Forecast], Doubts]:
        """The point predictions."""
        header, decide = self.headers.predictions, self.draft.decide
        copy = [header.find(actual)] if header.has(actual) else []
        free = numbers_in(header, {*self.taken, *copy, *self._in_ranges})
        free = [name for name in free if not (_is_a_sample(name) or self._is_a_median(name))]
        named = self._named_models(free, actual)
        if (point := first_of(self.tool.point, header)) and point not in self.taken:
            decide(f"as {self.tool.tool} names it", [point])
            named = list(dict.fromkeys([point, *named]))
        plain = [name for name in free if self._may_be_a_model(name, actual)]
        is_a_backtest = self.tool.other_numbers_are_models and names.words(actual) == ("y",)
        if is_a_backtest and (header.has(names.CUTOFF) or not named):
            decide(f"as {self.tool.tool} writes a model", plain)
            unnamed = [n for n in plain if n not in named and not names.names_a_learner(n)]
            return _points(plain), Doubts(unnamed=unnamed)
        learners = [name for name in plain if names.names_a_learner(name) and name not in named]
        has_others = any(map(_is_a_sample, header.names)) or any(
            f.has_median for f in self.families
        )
        is_weak = not point and all(names.parse(name).role != "predicted" for name in named)
        if named and not (is_weak and (learners or has_others)):
            decide("named like a prediction", named)
            doubts = _doubts_about(named, actual, bool(is_weak or learners or has_others))
            beside = [] if point else [*filter(names.names_an_algorithm, learners)]
            decide("named like a model, and it follows the actual values", beside)
            models = [name for name in free if name in (*named, *beside)] if beside else named
            return _points(models), replace(doubts, beside_named=beside)
        owners = {piece.owner for n in header.names if (piece := names.parse(n).piece)}
        if means := [
            n for n in free if (own := names.tokens(n))[-1:] == ("mean",) and own[:-1] in owners
        ]:
            decide("the mean of a forecast", means)
            return _points(means), Doubts(
                perhaps_features=[n for n in means if _is_foreign(n, actual)]
            )
        is_lone = self.headers.apart or bool(self.draft.layout.sides)
        if has_others and not learners:
            return [], Doubts()
        filled = [name for name in plain[:3] if header.kind(name) != "blank" or plain[3:]] or plain
        if is_lone and len(only := filled or (copy if self.headers.apart else [])) == 1:
            decide("the only column of amounts among the predictions", only)
            return _points(only), Doubts()
        learners = [name for name in plain if names.names_a_learner(name)]
        others = [name for name in plain[:_COLUMNS_COMPARED] if name not in learners]
        if learners and (close := [n for n in others if first_likeness(header, actual, n).follows]):
            raise UnclearColumnsError(
                f"{SAY_MODELS}: {listed(close)} follows the actual values as a model would, but "
                "is not named like one.",
                flags("--predicted", (name for name in plain if name in (*learners, *close))),
                flags("--predicted", learners),
            )
        decide("named like a model, and it follows the actual values", learners)
        return _points(learners), Doubts(learners=learners, choices=plain)

    def _named_models(self, free: list[str], actual: str) -> list[str]:
        """Those named like predictions, unless they predict another column."""
        measured = names.stem(actual)
        named = [name for name in free if _is_model(name, measured)]
        said = [name for name in free if names.names_a_prediction(name)]
        if not named and len(said) == 1 and _is_model(said[0], measured | vocabulary.TALLY):
            named = said
        others = [name for name in free if name not in said and not names.describes_another(name)]
        targets = targets_of([actual, *others], named, [])
        of_others = {
            column
            for target, columns in targets.items()
            if not names.measure(target) <= {*names.words(actual)}
            for column in columns
        }
        return _surest([name for name in named if name not in of_others])

    def _may_be_a_model(self, name: str, actual: str) -> bool:
        if names.names_a_learner(name):
            piece, header = names.parse(name).piece, self.headers.predictions
            is_of_one = piece is not None and piece.owner in map(names.tokens, header.names)
            last = set(names.words(name)[-1:]) - {"loss"}
            return not (is_of_one or last & (vocabulary.ERROR | {"se", "std", "weight"}))
        return not (names.describes_another(name, names.stem(actual)) or names.names_an_error(name))

    def _is_a_median(self, name: str) -> bool:
        """Such as DeepAR-median beside DeepAR."""
        header = self.headers.predictions
        return any(f.quantiles.get(0.5) == name and header.has(f.name) for f in self.families)

    def _with_ranges(self, models: list[Forecast], actual: str) -> list[Forecast]:
        header, is_named = self.headers.predictions, bool(self.draft.layout.models)
        if self.tool.bounds and all(map(header.has, self.tool.bounds)):
            lower, upper = map(header.find, self.tool.bounds)
            point = first_of(self.tool.point, header)
            self.draft.decide(f"as {self.tool.tool} names it", [lower, upper])
            models = [
                replace(m, lower=lower, upper=upper) if m.point == point else m for m in models
            ]
        models = with_ranges(models, self.families, actual)
        used = {name for model in models for name in model.columns}
        free = [family for family in self.families if used.isdisjoint(family.columns)]
        free = [] if is_named else [family for family in free if not _is_of_the_past(family)]
        alone = [family for family in free if family.has_median]
        if not models and not alone:
            ranges = (family for family in free if family.is_central or family.has_bounds)
            alone = [family for family in ranges if not _is_foreign(family.name, actual)]
        models += [family.alone() for family in alone]
        used |= {name for family in alone for name in family.columns}
        for family in self.families:
            is_ours = used.intersection(family.columns) or not _is_foreign(family.name, actual)
            if family.is_in_doubt and is_ours:
                raise UnclearColumnsError(
                    f"The quantile levels of {listed(family.columns)} can be read in two ways. "
                    "Rename them as in q10 or q0.1, or state their levels in a layout."
                )
        return models

    def _decide_on(self, models: list[Forecast], actual: str) -> None:
        """Also notes the columns that look like part of a forecast, and are not used."""
        header, is_named = self.headers.predictions, bool(self.draft.layout.models)
        ends = (name for model in models for name in model.ends)
        self.draft.decide("named like a quantile or a bound", ends, models=tuple(models))
        used = {*self.taken, actual, *(name for model in models for name in model.columns)}
        owners = {names.tokens(model.point or model.name) for model in models}

        def is_about_ours(name: str) -> bool:
            piece = names.parse(name).piece
            if piece is None or (piece.kind != "deviation" and name not in self._in_ranges):
                return _is_a_sample(name) and not is_named
            is_bare = not names.stem(" ".join(piece.owner)) - names.stem(actual)
            is_ours = is_bare or any(own[: len(piece.owner)] == piece.owner for own in owners)
            return is_ours or (not is_named and names.names_a_learner(name))

        unused = numbers_in(header, used)
        self.draft.pass_over("part of a forecast that is not scored", filter(is_about_ours, unused))
        if not is_named:
            said = [
                n for n in unused if names.names_a_prediction(n) and not names.names_an_error(n)
            ]
            close = [
                n for n in unused[:_COLUMNS_COMPARED] if first_likeness(header, actual, n).follows
            ]
            self.draft.pass_over(
                "it may be a model", (n for n in unused if n in said or n in close)
            )

    def _close_rivals(self, candidate: ActualCandidate) -> tuple[str, ...]:
        """Those that are worth reading, as their first rows are near the predictions."""
        if self.headers.apart:
            return candidate.rivals[:_COLUMNS_COMPARED]
        header, point = self.headers.every, "".join(self.draft.layout.numbers[:1])
        if not header.has(point):
            return candidate.rivals[:_COLUMNS_COMPARED]
        most = 3 * first_likeness(header, candidate.column, point).miss
        rivals = candidate.rivals[:_COLUMNS_COMPARED]
        return tuple(n for n in rivals if not 0 < most < first_likeness(header, n, point).miss)

    def _unclear_models(self, actual: str, is_sure: bool) -> OffbyError:
        """Names are filled in only where every choice follows a sure actual closely."""
        header = self.headers.predictions
        numbers = numbers_in(header, {*self.taken, actual})
        drawn = Counter(p.owner for n in numbers if _is_a_sample(n) and (p := names.parse(n).piece))
        if max(drawn.values(), default=0) >= _FEWEST_SAMPLES:
            return UnclearColumnsError(
                f"{listed([*filter(_is_a_sample, numbers)][:3])} and the like are samples of a "
                "forecast, which offby does not score. Give their median or their quantiles."
            )
        choices = [name for name in numbers if not names.describes_another(name)]
        firsts = (first_likeness(header, actual, name) for name in choices[:_COLUMNS_COMPARED])
        is_plain = is_sure and choices and all(likeness.follows for likeness in firsts)
        command = flags("--predicted", choices if is_plain else ["NAME"])
        if is_sure:
            return UnclearColumnsError(f"{SAY_MODELS}.{among(choices)}", command)
        return UnclearColumnsError(
            f"{SAY_MODELS}, and which the actual values, with --actual NAME."
            + among([*choices, actual]),
            ["--actual", "NAME", *command],
        )


def _points(columns: list[str]) -> list[Forecast]:
    return [Forecast(name, name) for name in columns]


def _training_twins(columns: list[str]) -> list[str]:
    """Such as ridge_train beside ridge_test."""

    def marks(name: str) -> set[str | None]:
        return {names.split_of(word) for word in names.words(name)} - {None}

    def rest(name: str) -> tuple[str, ...]:
        return tuple(word for word in names.words(name) if not names.split_of(word))

    held_out = {rest(name) for name in columns if marks(name) - {"training"}} - {()}
    twins = [name for name in columns if marks(name) == {"training"} and rest(name) in held_out]
    return [name for name in twins if not names_a_flag(name)]


def _is_a_reason(name: str, header: Header) -> bool:
    """Whether it says why a case comes again, and so holds no amount. A `sim` may be either."""
    tests = [names.names_a_horizon, names.may_name_a_horizon, names.names_an_origin]
    tests += [names.names_a_repeat, names.names_a_fold, names.names_quantile_levels]
    is_a_draw = names.names_a_draw(name) and header.kind(name) != "number"
    return is_a_draw or any(test(name) for test in tests)


def _is_a_sample(name: str) -> bool:
    return getattr(names.parse(name).piece, "kind", None) == "sample"


def _is_model(name: str, measured: frozenset[str] | None) -> bool:
    """Whether it is named like a prediction, and not like a figure about one."""
    measured = measured or frozenset()
    rest = " ".join(word for word in names.words(name) if word not in measured)
    is_about_one = names.describes_another(name, measured) or names.names_an_error(rest)
    return names.names_a_prediction(name) and not (is_about_one or _is_a_sample(name))


def _surest(named: list[str]) -> list[str]:
    """Beside a prediction, an estimated_cost is a feature."""
    return [name for name in named if names.parse(name).role == "predicted"] or named


def _is_foreign(name: str, actual: str) -> bool:
    """Whether it speaks of something other than the actual values, a model or a version."""
    rest = names.stem(name) - names.stem(actual) - vocabulary.VERSION - {"quantiles"}
    is_worded = any(len(word.rstrip("0123456789")) > 1 for word in rest)
    return is_worded and not names.names_a_learner(name)


def _is_of_the_past(family: Family) -> bool:
    return names.says(family.name, vocabulary.FROM_THE_PAST)


def _doubts_about(named: list[str], actual: str, has_rivals: bool) -> Doubts:
    """Beside actual_temp and pred_temp, pred_wind may predict something else."""
    foreign = (
        [name for name in named if _is_foreign(name, actual)] if named[1:] or has_rivals else []
    )
    measured = names.stem(actual)
    ours = [name for name in named if measured and measured <= names.stem(name)]
    is_repair = any("calibrated" in names.words(name) for name in ours)  # of one of the others
    others = [name for name in foreign if name not in ours] if ours and not is_repair else []
    return Doubts(perhaps_features=foreign, of_another_measure=others)
