"""Analyses state queries and wait. One pass over the rows answers all that are open.

An analysis is a generator of `Steps`: it yields a list of queries, and is sent their states.
"""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from offby.array_types import Floats
from offby.engine import threads
from offby.engine.parts import Part, size_of
from offby.engine.store import SAMPLE_ROWS, sample_positions
from offby.metrics.definition import Extra
from offby.scan.batch import Batch, ModelArrays, RowBlock

if TYPE_CHECKING:
    from offby.predictions import Predictions, Schema

# A summary turns a batch into a state. States merge with `+`, and hold no view of a term.
Summary = Callable[[Batch], Any]
View = Callable[[Batch], Batch]  # some of a batch's rows, or a changed copy
Query = tuple[int, View | None, Summary]  # the first is a model's place in the schema
Result = TypeVar("Result")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
Steps = Generator[list[Query], list[Any], Result]

_MOST_QUERIES_CACHED = 4  # to keep more in the cache would take blocks too short to repay it


@dataclass(slots=True)
class ModelRows:
    """One model's rows, which are reached only through queries or a sample."""

    size: int
    sample: Callable[[], Batch]
    extras: Collection[Extra] = ()
    model: int = 0
    view: View | None = None

    def ask(self, *summaries: Summary) -> list[Query]:
        return [(self.model, self.view, summary) for summary in summaries]

    def summarise(self, summary: Callable[[Batch], Result]) -> Steps[Result]:
        """The state of one summary, merged over all the rows."""
        state: Result
        (state,) = yield self.ask(summary)
        return state

    def through(self, view: View, size: int | None = None) -> "ModelRows":
        sample = cache(lambda: view(self.sample()))
        return ModelRows(self.size if size is None else size, sample, self.extras, self.model, view)


def models_of(predictions: "Predictions") -> list[ModelRows]:
    drawn, schema = predictions.store.sample, predictions.schema
    block = RowBlock(drawn, schema, 0, slice(0, size_of(drawn)))
    return [
        ModelRows(len(predictions), cache(partial(block.batch, model)), schema.extras(model), model)
        for model in range(len(schema.models))
    ]


def answers(queries: list[Query]) -> Steps[list[Any]]:
    return (yield queries)


def together(analyses: Iterable[Steps[Result]]) -> Steps[list[Result]]:
    """Analyses of one kind side by side, so that their queries share passes."""
    running = dict(enumerate(analyses))
    results: list[Any] = [None] * len(running)
    sent: dict[int, Any] = dict.fromkeys(running)
    while True:
        asked = {}
        for number, states in sent.items():
            try:
                asked[number] = running[number].send(states)
            except StopIteration as end:
                results[number] = end.value
        if not asked:
            return results
        found = iter((yield [query for own in asked.values() for query in own]))
        sent = {number: [next(found) for _ in own] for number, own in asked.items()}


@overload
def alongside(a: Steps[A], b: Steps[B], /) -> Steps[tuple[A, B]]: ...
@overload
def alongside(a: Steps[A], b: Steps[B], c: Steps[C], /) -> Steps[tuple[A, B, C]]: ...
@overload
def alongside(
    a: Steps[A], b: Steps[B], c: Steps[C], d: Steps[D], /
) -> Steps[tuple[A, B, C, D]]: ...
@overload
def alongside(
    a: Steps[A], b: Steps[B], c: Steps[C], d: Steps[D], e: Steps[E], /
) -> Steps[tuple[A, B, C, D, E]]: ...
@overload
def alongside(
    a: Steps[A], b: Steps[B], c: Steps[C], d: Steps[D], e: Steps[E], f: Steps[F], /
) -> Steps[tuple[A, B, C, D, E, F]]: ...
def alongside(*analyses: Steps[Any]) -> Steps[tuple[Any, ...]]:
    """As `together`, for a few analyses of different kinds, each of which keeps its type."""
    return tuple((yield from together(analyses)))


def scan(predictions: "Predictions", steps: Steps[Result]) -> Result:
    def answer(queries: list[Query]) -> list[Any]:
        work = partial(_part_states, predictions.schema, queries)
        states: list[Any] = predictions.store.fold(work, _merge_each)
        return states

    return _run(steps, answer)


def scan_arrays(dataset: ModelArrays, analysis: Callable[[ModelRows], Steps[Result]]) -> Result:
    """The same for one model's plain arrays."""
    size = len(dataset)

    def sample() -> Batch:
        few = size <= SAMPLE_ROWS
        return dataset.batch(
            slice(None) if few else sample_positions(size, min(size // 8, 1 << 16))
        )

    def answer(queries: list[Query]) -> list[Any]:
        def summarise(rows: slice, scratch: Callable[[], Iterator[Floats] | None]) -> list[Any]:
            batch = dataset.batch(rows, scratch())
            return [summary(batch) for _, _, summary in queries]

        work = len(queries) + len(dataset.columns or ())
        return threads.fold(size, threads.block_rows(size, work), summarise, _merge_each)

    return _run(analysis(ModelRows(size, sample, dataset.columns or ())), answer)


def at_once(steps: Steps[Result]) -> Result:
    """Where the rows are at hand, so that nothing is asked."""
    return _run(steps, NotImplemented)


def _run(steps: Steps[Result], answer: Callable[[list[Query]], list[Any]]) -> Result:
    # Rows outside a metric's domain are counted and refused later, not warned about.
    with np.errstate(all="ignore"):
        try:
            queries = next(steps)
            while True:
                queries = steps.send(answer(queries) if queries else [])
        except StopIteration as end:
            result: Result = end.value
            return result


@np.errstate(all="ignore")
def _part_states(schema: "Schema", queries: Sequence[Query], part: Part, start: int) -> list[Any]:
    by_model: dict[int, list[int]] = {}
    for number, (model, _, _) in enumerate(queries):
        by_model.setdefault(model, []).append(number)
    of_part: dict[Any, Any] = {}

    def summarise(rows: slice, scratch: Callable[[], Iterator[Floats] | None]) -> list[Any]:
        block = RowBlock(part, schema, start, rows, of_part)
        states: list[Any] = [None] * len(queries)
        for model, numbers in by_model.items():  # one at a time, so that its terms stay cached
            whole = batch = block.batch(model, scratch())
            seen, known = None, {}
            for number in numbers:
                _, view, summary = queries[number]
                if view is not seen:
                    seen, batch = view, whole if view is None else view(whole)
                if batch is not whole:
                    states[number] = summary(batch)
                    continue
                if summary not in known:  # a view often leaves a block as it is
                    known[summary] = summary(whole)
                states[number] = known[summary]
        return states

    # A report's queries hold the GIL more than a plain function's, so its blocks are longer.
    size = size_of(part)
    rows = 2 * threads.block_rows(size, min(len(queries), _MOST_QUERIES_CACHED))
    return threads.fold(size, rows, summarise, _merge_each)


def _merge_each(left: list[Any], right: list[Any]) -> list[Any]:
    return [a + b for a, b in zip(left, right, strict=True)]
