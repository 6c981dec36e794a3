"""A layout as a TOML file, and back."""

import json
import os
import re
import textwrap
import tomllib
from collections.abc import Iterator
from dataclasses import MISSING, Field, is_dataclass
from pathlib import Path
from typing import get_args

from offby import wording
from offby.errors import OffbyError, unknown_name
from offby.render import json_and_csv, stored
from offby.results.layout import Layout

SCHEMA = 1  # the version of the file's format
_LONGEST_INLINE_ARRAY = 80  # which leaves room for its key in a line of 100
_KEYS_THAT_NAME_NO_COLUMN = ("name", "text", "files")  # though their text may equal a column's name
_OPENING = "# How offby reads these tables. Pass it with --layout, and nothing is guessed."
_OPEN_QUESTIONS = (
    "# offby refuses this layout while it holds a question. Settle that with flags and inspect\n"
    "# again, or correct the layout and delete the question."
)


def write(layout: Layout) -> str:
    """The layout as TOML, without fields at their defaults. Comments give columns' reasons."""
    lines = [_OPENING, f"schema = {SCHEMA}", *_record_lines(layout, layout.reasons, prefix="")]
    return "\n".join(lines) + "\n"


def _record_lines(record: object, reasons: dict[str, str], prefix: str) -> Iterator[str]:
    """The lines of a dataclass: its plain values and then, as TOML requires, its inner tables.

    `prefix` goes before the names of those tables, as "history." does in [[history.totals]].
    """
    values = {
        field.name: getattr(record, field.name)
        for field in json_and_csv.stored_fields(record)
        if getattr(record, field.name) != _default_of(field)
    }
    tables = {name: value for name, value in values.items() if _needs_a_table(value)}
    for name, value in values.items():
        if name not in tables:
            yield f"{name} = {_toml_value(value)}{_reason_comment(name, value, reasons)}"
    for name, value in tables.items():
        if name == "questions":
            yield from ("", _OPEN_QUESTIONS)
        yield from _table_lines(prefix + name, value, reasons)


def _table_lines(name: str, content: object, reasons: dict[str, str]) -> Iterator[str]:
    """The lines of a [table] for a dict or a dataclass, or of a [[table]] for each in a tuple."""
    heading = f"[[{name}]]" if isinstance(content, tuple) else f"[{name}]"
    members = content if isinstance(content, tuple) else (content,)
    for member in members:
        yield from ("", heading)
        if isinstance(member, dict):
            for key, value in member.items():
                yield f"{_toml_value(key)} = {_toml_value(value)}"
        else:
            yield from _record_lines(member, reasons, prefix=f"{name}.")


def _reason_comment(key: str, value: object, reasons: dict[str, str]) -> str:
    """A comment on why offby chose the column that a value names, or nothing if it did not."""
    if not isinstance(value, str) or key in _KEYS_THAT_NAME_NO_COLUMN:
        return ""
    reason = reasons.get(value, "")
    return "" if reason in ("", "as stated") else f"  # {wording.escape_controls(reason)}"


def _needs_a_table(value: object) -> bool:
    """Whether a value is written as a TOML table: a dict, a dataclass, or a tuple of those."""
    first = value[0] if isinstance(value, tuple) and value else value
    return is_dataclass(first) or isinstance(first, dict)


def _default_of(field: Field[object]) -> object:
    """A field's default value, or MISSING, which equals no value, if it has none."""
    return field.default if field.default_factory is MISSING else field.default_factory()


def _toml_value(value: object) -> str:
    """A string, a number, a boolean or a tuple of them, in TOML's notation."""
    if isinstance(value, tuple):
        return _toml_array([_toml_value(item) for item in value])
    # JSON's strings are TOML's too, once what a terminal would act on is escaped.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in text)


def _toml_array(items: list[str]) -> str:
    """An array of items that are TOML already: on one line if it is short, or else one to each."""
    inline = f"[{', '.join(items)}]"
    if len(inline) < _LONGEST_INLINE_ARRAY:
        return inline
    indented = textwrap.indent(",\n".join(items), "  ", lambda line: line[:1] in '"[')
    return f"[\n{indented},\n]"


def load(path: str | os.PathLike[str]) -> Layout:
    """The layout in a TOML file. People edit these, so every key and type is checked."""
    file = Path(path).expanduser()
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if (schema := content.pop("schema", SCHEMA)) != SCHEMA:
            raise OffbyError(f"it has schema {schema!r}, which needs a later offby")
        _refuse_unknown_keys(Layout, content)
        layout: Layout = stored.restored(Layout, content, path="")
    except (OSError, ValueError, RecursionError) as problem:
        cause = str(getattr(problem, "strerror", None) or problem)
        cause = re.sub(r"(?<![.?])$", ".", cause)  # ends it as a sentence, if it is not one yet
        raise OffbyError(
            f"{file.name} is not a layout: {cause} Print one with offby inspect --format toml."
        ) from None
    return layout


def checked(layout: Layout) -> Layout:
    """A layout that was made in Python, with its fields' types checked and its lists as tuples."""
    try:
        restored: Layout = stored.restored(Layout, json_and_csv.as_json_value(layout), path="")
    except OffbyError as problem:
        raise OffbyError(f"The layout cannot be used: {problem}.") from None
    return restored


def _refuse_unknown_keys(record_class: object, content: object) -> None:
    """Refuse any key of a TOML table, or of those within it, that is no field of its dataclass.

    A key that is misspelt would else be passed over, and rows scored that it was to leave out.
    """
    if isinstance(content, list):
        for member in content:
            _refuse_unknown_keys(record_class, member)
    elif isinstance(content, dict):
        annotations = {field.name: field.type for field in json_and_csv.stored_fields(record_class)}
        for key, value in content.items():
            if key not in annotations:
                is_top_level_key = key in Layout.__dataclass_fields__
                hint = "Write it above the first [table]." if is_top_level_key else ""
                raise unknown_name("key", key, annotations, hint)
            for inner_class in filter(is_dataclass, get_args(annotations[key])):
                _refuse_unknown_keys(inner_class, value)
