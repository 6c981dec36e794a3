"""`offby.load`: a result from its JSON."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from offby.api.outputs import Advice, Check, Evaluation, StressTest
from offby.errors import OffbyError
from offby.render import data, stored

_OUTPUTS = (Evaluation, Check, StressTest, Advice)


def load(saved: str | os.PathLike[str] | dict[str, Any]) -> Any:
    """The result of `evaluate`, `check`, `stress` or `advise`, from a JSON file or `to_dict`.

    It prints and renders as before, except for the plots of single rows, which JSON does not hold.
    """
    path = None if isinstance(saved, dict) else Path(saved).expanduser()
    try:
        content = saved if path is None else json.loads(path.read_bytes())
        if not isinstance(content, dict) or "schema" not in content:
            raise OffbyError("it has no schema number")
        if content["schema"] != data.SCHEMA:
            raise OffbyError(f"it has schema {content['schema']!r}, which needs a later offby")
        kinds = [kind for mark, kind in stored.KINDS.items() if mark in content]
        output = next(
            output for output in _OUTPUTS if issubclass(output, tuple(kinds) or Evaluation)
        )
        result = stored.restored(output, content, "")
        str(result)  # its parts must fit together too
    except (OSError, ValueError, LookupError, RecursionError, StopIteration) as problem:
        cause = getattr(problem, "strerror", None) or problem
        raise OffbyError(
            f"{path.name if path else 'This'} is not a saved result: {cause}. Save one with "
            "--format json, or to_json."
        ) from None
    if path is not None and hasattr(result, "setup"):
        return replace(result, setup=replace(result.setup, input_paths=(path.absolute(),)))
    return result
