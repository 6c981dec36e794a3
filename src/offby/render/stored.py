"""Results back from their JSON, and its schema. Both follow from the results' own types."""

import sys
from dataclasses import MISSING, Field, fields, is_dataclass
from types import GenericAlias, NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from offby.errors import OffbyError
from offby.render.data import SCHEMA, UNSTORED
from offby.results import Cells, Gate, Outcome, Profile, Recommendation, Report, Stress
from offby.results.calibration import Repair

KINDS = {"findings": Report, "conditions": Gate, "shifts": Stress, "use": Recommendation}
KINDS |= {"correction": Repair}
_PROFILES = dict[str, Profile]  # stored as a list
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def restored(kind: Any, value: Any, where: str) -> Any:
    """Fields that a later release added are passed over."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or (origin is Literal and value in arguments):
        return value
    if origin in (Union, UnionType):
        return None if value is None else restored(arguments[0], value, where)
    if kind == _PROFILES:
        return {p.model: p for p in restored(tuple[Profile, ...], value, where)}
    if origin is Cells:
        return Cells.of(arguments[0], restored(GenericAlias(tuple, arguments), value, where))
    if origin is tuple and isinstance(value, list):
        return tuple(restored(arguments[0], v, f"{where}[{i}]") for i, v in enumerate(value))
    if origin is dict and isinstance(value, dict):
        return {key: restored(arguments[1], v, f"{where}.{key}") for key, v in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        given = {
            name: blank for name, blank in UNSTORED.items() if name in kind.__dataclass_fields__
        }
        for field in _stored_fields(kind):
            if field.name in value:
                given[field.name] = restored(field.type, value[field.name], f"{where}.{field.name}")
            elif _is_required(field):
                raise OffbyError(f"it lacks {f'{where}.{field.name}'.lstrip('.')}")
        return kind(**given)
    if type(value) in (int, float) and kind in (type(value), float):
        if abs(value) <= (sys.float_info.max if kind is float else sys.maxsize):
            return kind(value)
    elif type(value) is kind:
        return value
    form = " but a list" if origin is tuple else " but text in quotes" if kind is str else ""
    raise OffbyError(f"{where.lstrip('.')} cannot be {str(value)[:40]!r}{form and ','}{form}")


def json_schema() -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    choices = [_schema(kind, definitions) for kind in KINDS.values()]
    definitions["Gate"]["properties"]["outcome"] = _schema(Outcome, definitions)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A result of offby's evaluate, check, calibrate, stress or advise",
        "type": "object",
        "properties": {"schema": {"const": SCHEMA}},
        "required": ["schema"],
        "oneOf": choices,
        "$defs": definitions,
    }


def _schema(kind: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (Union, UnionType):
        return {"anyOf": [_schema(argument, definitions) for argument in arguments]}
    if origin in (tuple, Cells) or kind == _PROFILES:
        items = Profile if origin is dict else arguments[0]
        return {"type": "array", "items": _schema(items, definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1], definitions)}
    if isinstance(kind, type) and is_dataclass(kind):
        own = _stored_fields(kind)
        definitions[kind.__name__] = {
            "type": "object",
            "properties": {field.name: _schema(field.type, definitions) for field in own},
            "required": [field.name for field in own if _is_required(field)],
        }
        return {"$ref": f"#/$defs/{kind.__name__}"}
    return {} if kind is Any else {"type": _SCALARS[kind]}


def _stored_fields(kind: Any) -> list[Field[Any]]:
    return [field for field in fields(kind) if field.name not in UNSTORED]


def _is_required(field: Field[Any]) -> bool:
    return field.default is MISSING and field.default_factory is MISSING
