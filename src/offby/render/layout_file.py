"""A layout as a TOML file, and back."""

import json
import os
import re
import textwrap
import tomllib
from collections.abc import Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

from offby import wording
from offby.errors import OffbyError, unknown_name
from offby.render import data, stored
from offby.results.layout import Layout

SCHEMA = 1
_WIDTH = 100
_OPENING = "# How offby reads these tables. Pass it with --layout, and nothing is guessed."
_OPEN_QUESTIONS = (
    "# offby refuses this layout while it holds a question. Settle that with flags and inspect\n"
    "# again, or correct the layout and delete the question."
)


def write(layout: Layout) -> str:
    """Fields at their defaults are left out. A comment gives the reason for a column."""
    lines = [_OPENING, f"schema = {SCHEMA}", *_table(layout, layout.reasons, "")]
    return "\n".join(lines) + "\n"


def _table(record: Any, reasons: dict[str, str], path: str) -> Iterator[str]:
    """TOML needs a table's own values before the tables within it."""
    values = {
        field.name: getattr(record, field.name)
        for field in fields(record)
        if field.name not in data.UNSTORED and getattr(record, field.name) != _default(field)
    }
    tables = {name: value for name, value in values.items() if _is_table(value)}
    for name, value in values.items():
        if name not in tables:
            is_column = isinstance(value, str) and name not in ("name", "text", "files")
            reason = reasons.get(value, "") if is_column else ""
            comment = f"  # {wording.visible(reason)}" if reason not in ("", "as stated") else ""
            yield f"{name} = {_value(value)}{comment}"
    for name, value in tables.items():
        yield from ["", _OPEN_QUESTIONS] if name == "questions" else []
        for member in value if isinstance(value, tuple) else [value]:
            yield ""
            yield f"[[{path}{name}]]" if isinstance(value, tuple) else f"[{path}{name}]"
            if isinstance(member, dict):
                yield from (f"{_value(key)} = {_value(own)}" for key, own in member.items())
            else:
                yield from _table(member, reasons, f"{path}{name}.")


def _is_table(value: Any) -> bool:
    first = value[0] if isinstance(value, tuple) and value else value
    return is_dataclass(first) or isinstance(first, dict)


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _value(value: Any) -> str:
    if isinstance(value, tuple):
        items = [*map(_value, value)]
        is_short = sum(map(len, items)) + 2 * len(items) < _WIDTH - 20
        listed = textwrap.indent(",\n".join(items), "  ", lambda line: line[:1] in '"[')
        return f"[{', '.join(items)}]" if is_short else f"[\n{listed},\n]"
    # JSON's strings are TOML's too, once what a terminal would act on is escaped.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in text)


def load(path: str | os.PathLike[str]) -> Layout:
    file = Path(path).expanduser()
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if (schema := content.pop("schema", SCHEMA)) != SCHEMA:
            raise OffbyError(f"it has schema {schema!r}, which needs a later offby")
        _refuse_unknown_keys(Layout, content)
        layout: Layout = stored.restored(Layout, content, "")
    except (OSError, ValueError, RecursionError) as problem:
        cause = re.sub(r"(?<![.?])$", ".", str(getattr(problem, "strerror", None) or problem))
        raise OffbyError(
            f"{file.name} is not a layout: {cause} Print one with offby inspect --format toml."
        ) from None
    return layout


def checked(layout: Layout) -> Layout:
    """A layout that was made in Python, with its fields' types checked and its lists as tuples."""
    try:
        restored: Layout = stored.restored(Layout, data.plain(layout), "")
    except OffbyError as problem:
        raise OffbyError(f"The layout cannot be used: {problem}.") from None
    return restored


def _refuse_unknown_keys(kind: Any, content: Any) -> None:
    """A key that is misspelt would else be passed over, and its rows scored."""
    if isinstance(content, list):
        for member in content:
            _refuse_unknown_keys(kind, member)
    elif isinstance(content, dict):
        kinds = {
            field.name: field.type for field in fields(kind) if field.name not in data.UNSTORED
        }
        for key, value in content.items():
            if key not in kinds:
                hint = "Write it above the first [table]." * (key in Layout.__dataclass_fields__)
                raise unknown_name("key", key, kinds, hint)
            for inner in filter(is_dataclass, get_args(kinds[key])):
                _refuse_unknown_keys(inner, value)
