"""Analyses state queries and wait. One pass over the rows answers all that are open.

An analysis is a generator of `Steps`: it yields a list of queries, and is sent their states.
"""

from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

import numpy as np

from offby.engine import threads
from offby.engine.parts import Part, size_of
from offby.engine.store import SAMPLE_ROWS, sample_positions
from offby.engine.threads import BorrowScratch
from offby.metrics.definition import Extra
from offby.scan.batch import Batch, ModelArrays, PartColumns, RowBlock

if TYPE_CHECKING:
    from offby.predictions import Predictions, Schema

# A summary turns a batch into a state. States merge with `+`, and hold no view of a term.
Summary = Callable[[Batch], Any]
View = Callable[[Batch], Batch]  # some of a batch's rows, or a changed copy


class Query(NamedTuple):
    """A request for the state of one summary, over the rows of one model."""

    model: int  # its place in the schema
    view: View | None  # None for all its rows, as they are
    summary: Summary


Result = TypeVar("Result")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
# It is sent a state for each query, of whatever type that query's summary gives.
Steps = Generator[list[Query], list[Any], Result]

_MOST_QUERIES_CACHED = 4  # to keep more in the cache would take blocks too short to repay it
_ROWS_PER_SAMPLED_ROW = 8  # at least, in plain arrays, so that the sample costs little


@dataclass(slots=True)
class ModelRows:
    """One model's rows, which are reached only through queries or a sample."""

    size: int
    sample: Callable[[], Batch]  # gives all the rows where they are few, and else an even sample
    extras: Collection[Extra] = ()  # the model's further columns
    model: int = 0  # its place in the schema
    view: View | None = None

    def ask(self, *summaries: Summary) -> list[Query]:
        """Queries for these summaries. Yield them, to be sent their states in the same order."""
        return [Query(self.model, self.view, summary) for summary in summaries]

    def summarise(self, summary: Callable[[Batch], Result]) -> Steps[Result]:
        """The state of one summary, merged over all the rows."""
        state: Result
        (state,) = yield self.ask(summary)
        return state

    def through(self, view: View, size: int | None = None) -> "ModelRows":
        """The same model, with its queries and its sample seen through a view.

        `size` is how many rows the view leaves, if that is known. In queries, the view takes the
        place of any earlier one.
        """
        sample = cache(lambda: view(self.sample()))
        return ModelRows(self.size if size is None else size, sample, self.extras, self.model, view)


def models_of(predictions: "Predictions") -> list[ModelRows]:
    """The rows of each model, in the order of the schema. Their samples are of the same rows."""
    drawn, schema = predictions.store.sample, predictions.schema
    block = RowBlock(drawn, schema, start=0, rows=slice(0, size_of(drawn)))
    return [
        ModelRows(len(predictions), cache(partial(block.batch, model)), schema.extras(model), model)
        for model in range(len(schema.models))
    ]


def answers(queries: list[Query]) -> Steps[list[Any]]:
    """The states of some queries, as an analysis of one step that can run beside others."""
    return (yield queries)


def together(analyses: Iterable[Steps[Result]]) -> Steps[list[Result]]:
    """The results of analyses of one kind, run side by side so that their queries share passes."""
    numbered = dict(enumerate(analyses))
    results: dict[int, Result] = {}
    to_send: dict[int, Any] = dict.fromkeys(numbered)  # None starts a generator. Then come states
    while True:
        asked: dict[int, list[Query]] = {}
        for number, states in to_send.items():
            try:
                asked[number] = numbered[number].send(states)
            except StopIteration as end:
                results[number] = end.value
        if not asked:
            return [results[number] for number in numbered]
        all_states = yield [query for queries in asked.values() for query in queries]
        unsent = iter(all_states)
        to_send = {number: [next(unsent) for _ in queries] for number, queries in asked.items()}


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
    """The result of an analysis of some predictions. Each of its steps takes one pass."""

    def answer(queries: list[Query]) -> list[Any]:
        """The queries' states, from one pass over the store."""
        summarise = partial(_states_of_part, predictions.schema, queries)
        return predictions.store.reduce(summarise, _merge_each)

    return _run(steps, answer)


def scan_arrays(dataset: ModelArrays, analysis: Callable[[ModelRows], Steps[Result]]) -> Result:
    """The result of an analysis of one model's plain arrays: `scan`, without a store or views."""
    # These annotations are quoted, or every call of a plain function would pay to evaluate them.
    size = len(dataset)

    def sample() -> Batch:
        """All the rows where they are few, and otherwise an even sample."""
        if size <= SAMPLE_ROWS:
            return dataset.batch()
        sample_size = min(size // _ROWS_PER_SAMPLED_ROW, SAMPLE_ROWS)
        return dataset.batch(sample_positions(size, sample_size))

    def answer(queries: "list[Query]") -> "list[Any]":
        """The queries' states, from one pass over the arrays."""

        def states_of_block(rows: slice, borrow_scratch: BorrowScratch) -> "list[Any]":
            batch = dataset.batch(rows, borrow_scratch())
            return [query.summary(batch) for query in queries]

        rows_per_block = threads.block_rows(size, len(queries) + len(dataset.columns or ()))
        return threads.fold(size, rows_per_block, states_of_block, _merge_each)

    return _run(analysis(ModelRows(size, sample, dataset.columns or ())), answer)


def at_once(steps: Steps[Result]) -> Result:
    """The result of an analysis whose rows are at hand, so that it asks no query."""
    return _run(steps, NotImplemented)


def _run(steps: Steps[Result], answer: Callable[[list[Query]], list[Any]]) -> Result:
    """The result of an analysis, from sending it the answers to its queries until it ends."""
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
def _states_of_part(
    schema: "Schema", queries: Sequence[Query], part: Part, start: int
) -> list[Any]:
    """Each query's state over one part, merged from its blocks. It may run on a worker."""
    by_model: dict[int, dict[int, Query]] = {}  # each model's queries, by their place among all
    for number, query in enumerate(queries):
        by_model.setdefault(query.model, {})[number] = query
    part_columns: PartColumns = {}

    def states_of_block(rows: slice, borrow_scratch: BorrowScratch) -> list[Any]:
        """Each query's state over a block: one model at a time, so that its terms stay cached."""
        block = RowBlock(part, schema, start, rows, part_columns)
        states = [None] * len(queries)
        for model, asked in by_model.items():
            of_model = _states_of_batch(asked.values(), block.batch(model, borrow_scratch()))
            for number, state in zip(asked, of_model, strict=True):
                states[number] = state
        return states

    # A report's queries hold the GIL more than a plain function's, so its blocks are longer.
    size = size_of(part)
    rows_per_block = 2 * threads.block_rows(size, min(len(queries), _MOST_QUERIES_CACHED))
    return threads.fold(size, rows_per_block, states_of_block, _merge_each)


def _states_of_batch(queries: Iterable[Query], whole: Batch) -> list[Any]:
    """The states of one model's queries over a batch.

    Queries in a row that have the same view apply it once. A view often leaves a batch as it is,
    and a summary of the whole batch is then made only once too.
    """
    states = []
    states_of_whole = {}
    current_view, viewed = None, whole
    for _, view, summary in queries:
        if view is not current_view:
            current_view = view
            viewed = whole if view is None else view(whole)
        if viewed is not whole:
            states.append(summary(viewed))
            continue
        if summary not in states_of_whole:
            states_of_whole[summary] = summary(whole)
        states.append(states_of_whole[summary])
    return states


def _merge_each(earlier: list[Any], later: list[Any]) -> list[Any]:
    """The states of the same queries over two neighbouring stretches of rows, merged in pairs."""
    return [a + b for a, b in zip(earlier, later, strict=True)]
