"""The results that users hold: frozen data, and ways to write it out."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from offby.errors import OffbyError
from offby.render import (
    data,
    documents,
    files,
    inspection,
    layout_file,
    markdown,
    terminal,
    text,
    tracking,
)
from offby.render.blocks import Block
from offby.results import Gate, Recommendation, Report, Stress
from offby.results.layout import Layout


class Written:
    """What every result can do."""

    def _blocks(self, brief: bool) -> Iterator[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return text.write(self._blocks(brief=True))

    def to_markdown(self) -> str:
        return markdown.write(self._blocks(brief=False))

    def to_json(self) -> str:
        """Strict JSON, in the documented schema."""
        return "".join(data.json_pieces(self))

    def to_dict(self) -> dict[str, Any]:
        """The JSON as plain data."""
        return dict(json.loads(self.to_json()))


class Inspection(Written, Layout):
    """What `inspect` returns, and a result's `layout`. Pass it as `layout` to guess nothing."""

    def _blocks(self, brief: bool) -> Iterator[Block]:
        return inspection.document(self)

    def to_toml(self) -> str:
        """The text of a file that `layout` and `--layout` read."""
        return layout_file.write(self)

    def to_json(self) -> str:
        """The layout, each column's role and reason, and the counts of rows."""
        content = {"schema": data.SCHEMA, "layout": self, "columns": inspection.columns(self)}
        return json.dumps(data.plain(content | {"rows": self.row_counts}), indent=2)


def with_layout(result: Report | Gate, layout: Layout | None) -> dict[str, Any]:
    """A result's fields, with the layout that its tables were read by."""
    shown = layout and Inspection(**vars(replace(layout, row_counts=result.rows)))
    return vars(result) | {"layout": shown}


class _Scored(Written):
    """What a report and a gate can do besides."""

    def to_arrow(self, name: str = "estimates") -> Any:
        """One of the result's tables as a flat `pyarrow.Table`, with a column per segment key.

        `name` is "estimates", "comparisons" or "segment_comparisons"; for a report, also
        "leaderboard", "findings" or "worst_rows".
        """
        from offby.render import arrow  # PyArrow is slow to import

        return arrow.table(cast(Report | Gate, self), name)

    def to_pandas(self, name: str = "estimates") -> Any:
        """`to_arrow` as a pandas frame."""
        try:
            return self.to_arrow(name).to_pandas()
        except ImportError:
            raise OffbyError("to_pandas needs pandas. Install it, or use to_arrow.") from None

    def to_csv(self) -> str:
        """One line per estimate."""
        return "".join(data.csv_pieces(cast(Report | Gate, self)))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The result as one page that works offline. With `path`, it is also saved there."""
        from offby.render import html  # Jinja2 is slow to import

        result = cast(Report | Gate, self)
        page = html.page(result)
        if path is not None:
            files.refuse_for_a_page(path, result.setup.input_paths)
            with files.replacing(path) as draft:
                draft.write_text(page, encoding="utf-8")
        return page

    def to_mlflow(self) -> str:
        """Log to the active MLflow run or a new one, and give its id."""
        return tracking.log(cast(Report | Gate, self), self.to_html())


class Evaluation(_Scored, Report):
    """What `evaluate` returns. Print it for the report; a notebook shows it as HTML."""

    def _blocks(self, brief: bool) -> Iterator[Block]:
        if self.has_values_alone:
            return documents.values(self, brief)
        return terminal.report(self) if brief else documents.report(self)

    def _repr_html_(self) -> str:
        from offby.render import html

        return html.compact(self._blocks(brief=True))


class Check(_Scored, Gate):
    """What `check` returns. It is true only where every condition passes."""

    def _blocks(self, brief: bool) -> Iterator[Block]:
        return documents.gate(self, brief)

    def to_junit(self) -> str:
        """JUnit XML, with a test case for each condition. One that is undecided is an error."""
        from offby.render import junit

        return junit.write(self)


class StressTest(Written, Stress):
    """What `stress` returns."""

    def _blocks(self, brief: bool) -> Iterator[Block]:
        return documents.stress(self)


class Advice(Written, Recommendation):
    """What `advise` returns. `metrics` holds the keys to pass to `evaluate`."""

    def _blocks(self, brief: bool) -> Iterator[Block]:
        return documents.advice(self)
