"""Flags that several commands share. Each has the name of its Python keyword."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class ReportFormat(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    csv = "csv"


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


class MissingPolicy(StrEnum):
    error = "error"
    drop = "drop"


def option(panel: str, help_text: str, metavar: str | None, *names: str) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, rich_help_panel=panel)


COLUMNS, SURENESS, OUTPUT, READING = "Columns", "How sure", "Output", "Reading files"
LAYOUT, FORECASTS = "Two files, or a long table", "Forecasts"

FILES_HELP = "CSV, Parquet, Arrow, JSON Lines or Excel files, a folder, or - for standard input."

Files = Annotated[list[str], typer.Argument(help=FILES_HELP, metavar="FILE")]
Actuals = Annotated[str | None, option(LAYOUT, "Take the actual values from this file.", "FILE")]
On = Annotated[
    list[str] | None, option(LAYOUT, "A column that identifies a row. Repeat for more.", "KEY")
]
ModelColumn = Annotated[str | None, option(LAYOUT, "Names each row's model.", "COLUMN")]
History = Annotated[str | None, option(FORECASTS, "The training values, for MASE.", "FILE")]
Series = Annotated[str | None, option(FORECASTS, "Tells the series apart.", "COLUMN")]
Season = Annotated[int, option(FORECASTS, "How many steps back the naive forecast looks.", "N")]
Sheet = Annotated[str | None, option(READING, "The sheet of a workbook.", "NAME")]
Actual = Annotated[str | None, option(COLUMNS, "The actual values.", "COLUMN")]
Predicted = Annotated[
    list[str] | None, option(COLUMNS, "A model's predictions. Repeat for more.", "COLUMN")
]
Weight = Annotated[str | None, option(COLUMNS, "How much each row counts.", "COLUMN")]
Missing = Annotated[
    MissingPolicy,
    option(
        COLUMNS, "'drop' leaves out, for all models, rows that lack a prediction.", "error|drop"
    ),
]
Time = Annotated[
    str | None, option(SURENESS, "Order by this, and resample stretches of time.", "COLUMN")
]
Cluster = Annotated[str | None, option(SURENESS, "Keep each group's rows together.", "COLUMN")]
Independent = Annotated[
    bool,
    option(SURENESS, "Take the rows as independent, whatever their order.", None, "--independent"),
]
Confidence = Annotated[float, option(SURENESS, "The level of the intervals.", "LEVEL")]
Seed = Annotated[int, option(SURENESS, "Seeds the random draws.", "N")]
Metrics = Annotated[
    list[str] | None,
    option(OUTPUT, "A key from 'offby metrics'. Repeat for more.", "KEY", "--metric"),
]
Unit = Annotated[str | None, option(OUTPUT, "Shown with amounts, such as '$' or MW.", "TEXT")]
Html = Annotated[Path | None, option(OUTPUT, "Also save the result as one HTML file.", "PATH")]
Mlflow = Annotated[bool, option(OUTPUT, "Also log to MLflow.", None, "--mlflow")]
AnyFormat = Annotated[
    ReportFormat, option(OUTPUT, "text, json, markdown or csv.", "FORMAT", "--format")
]
BriefFormat = Annotated[Format, option(OUTPUT, "text, json or markdown.", "FORMAT", "--format")]
Na = Annotated[
    list[str] | None, option(READING, "Text that means a missing value. Repeat for more.", "TEXT")
]
Encoding = Annotated[str, option(READING, "The text encoding, such as cp1252.", "NAME")]
Decimal = Annotated[
    str | None, option(READING, "The decimal mark, '.' or ',', where it is ambiguous.", "MARK")
]
