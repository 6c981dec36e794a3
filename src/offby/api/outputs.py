"""The results that users hold: frozen data, and ways to write it out."""

import os
from typing import Any

from offby.render import data, documents, files, markdown, prose, text, tracking
from offby.results import Gate, Recommendation, Report, Setup, Stress


class _Written:
    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_json(self) -> str:
        """`to_dict` as strict JSON."""
        return data.as_json(self.to_dict())

    def __repr__(self) -> str:
        return str(self)


class Evaluation(_Written, Report):
    """What `evaluate` returns. Print it for the report; a notebook shows it as HTML."""

    def __str__(self) -> str:
        return text.write(documents.report(self, brief=True))

    def to_dict(self) -> dict[str, Any]:
        """The results as plain data, in the documented schema."""
        return data.report_dict(self)

    def to_markdown(self) -> str:
        return markdown.write(documents.report(self, brief=False))

    def to_csv(self) -> str:
        """One line per estimate."""
        return data.estimates_csv(self)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one page that works offline. With `path`, it is also saved there."""
        from offby.render import html  # Jinja2 is slow to import

        return _saved(html.page(self), path, self.setup)

    def to_mlflow(self) -> str:
        """Log to the active MLflow run or a new one, and give its id."""
        artifacts = {"report.json": self.to_json(), "report.html": self.to_html()}
        return tracking.log(self, self.summary[0], artifacts | {"estimates.csv": self.to_csv()})

    def _repr_html_(self) -> str:
        from offby.render import html

        return html.compact(self)


class Check(_Written, Gate):
    """What `check` returns. It is true only where every condition passes."""

    def __str__(self) -> str:
        return text.write(documents.gate(self))

    def to_dict(self) -> dict[str, Any]:
        return data.gate_dict(self)

    def to_markdown(self) -> str:
        """A summary for a pull request."""
        return markdown.write(documents.gate(self))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The same as one page. With `path`, it is also saved there."""
        from offby.render import html

        return _saved(html.gate_page(self), path, self.setup)

    def to_mlflow(self) -> str:
        """Log to the active MLflow run or a new one, and give its id."""
        artifacts = {"check.json": self.to_json(), "check.html": self.to_html()}
        return tracking.log(self, prose.verdict(self), artifacts)


class StressTest(_Written, Stress):
    """What `stress` returns."""

    def __str__(self) -> str:
        return text.write(documents.stress(self))

    def to_dict(self) -> dict[str, Any]:
        return data.plain_dict(self)

    def to_markdown(self) -> str:
        return markdown.write(documents.stress(self))


class Advice(_Written, Recommendation):
    """What `advise` returns. `metrics` holds the keys to pass to `evaluate`."""

    def __str__(self) -> str:
        return text.write(documents.advice(self))

    def to_dict(self) -> dict[str, Any]:
        return data.plain_dict(self)

    def to_markdown(self) -> str:
        return markdown.write(documents.advice(self))


def _saved(page: str, path: str | os.PathLike[str] | None, setup: Setup) -> str:
    if path is not None:
        files.refuse_unwritable(path, setup.input_paths)
        files.write_whole(path, page)
    return page
