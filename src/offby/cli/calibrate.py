"""`offby calibrate`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import offby
from offby.cli import progress
from offby.cli.commands import BriefFormat, Files, Subcommand, option
from offby.cli.output import deliver, tell
from offby.errors import OffbyError
from offby.options import COLUMNS, OUTPUT, Options

_READING = ("na", "encoding", "decimal", "sheet")
_LARGEST_SAVED = 1 << 20  # bytes
New = Annotated[str | None, option(OUTPUT, "New predictions to correct.", "FILE", "--apply")]
Output = Annotated[
    Path | None, option(OUTPUT, "Where to write those: CSV or Parquet.", "FILE", "--output")
]


def calibrate(
    files: Files, new: New = None, output: Output = None, form: BriefFormat = "text", **options: Any
) -> None:
    """Correct a model's bias, and put a range on each new prediction.

    FILE holds past predictions and actual values, or a calibration saved with --format json.
    """
    from offby.read.frames import open_tables  # PyArrow is slow to import
    from offby.read.table import Reading
    from offby.repair import stream

    if (new is None) != (output is None):
        raise OffbyError("--apply and --output go together. To save the fit, use --format json.")
    checked = Options.of(options)
    reading = Reading(**{name: getattr(checked, name) for name in _READING}, lone_sheet=True)
    tables = [file for table in open_tables(new, reading) for file in table.files]
    with progress.shown():
        if output is not None:
            named = filter(None, [*files, new, checked.actuals])
            stream.refuse_output(output, [Path(os.path.expanduser(name)) for name in named])  # noqa: PTH111
        fix = _saved(files, options) or offby.calibrate(files, **options)
        said = output and stream.write(fix, tables, output)
    deliver(fix, form)
    if said:
        tell(said)


def _saved(files: list[str], options: dict[str, Any]) -> Any:
    path, content = Path(files[0]), b""
    with suppress(OSError):
        if len(files) == 1 and path.is_file() and path.stat().st_size < _LARGEST_SAVED:
            content = path.read_bytes()
    if b'"lowest_seen"' not in content:
        return None
    if others := [name for name in options if name not in _READING]:
        raise OffbyError(
            f"{path.name} is fitted already, so {others[0]} cannot change it. Calibrate the past "
            "rows again."
        )
    return offby.load(path)


CALIBRATE = Subcommand(
    calibrate,
    "past.csv --actual price --predicted forest --apply new.csv --output priced.csv",
    "calibrate",
    {
        "predicted": {"help": "The model's predictions.", "repeats": False},
        "candidate": {"help": "The model, where there are several.", "group": COLUMNS},
        "metrics": {"help": "What to improve, such as rmse."},
        "level": {"help": "The share of values that the ranges should hold."},
        "time": {"help": "When each row is. Later rows judge the fit to earlier ones."},
    },
)
