"""A result as one HTML page that fetches nothing, and its notebook form."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from offby import wording
from offby.errors import counted
from offby.render import breakdowns, layout, prose, tables
from offby.render.blocks import Block, paragraph
from offby.render.layout import Folded, Note, Pair, Plot, Points
from offby.results import Gate, Report

_PAGE_BYTES, _TEXT_BYTES = 590_000, 220_000
_BARE_NAMES = ("actual", "y", "y_true")
_SEGMENTS = (200, 60, 15, 3)  # in a table: the first of these that fits


def compact(blocks: Iterable[Block]) -> str:
    return _environment().get_template("compact.html").render(blocks=blocks)


def page(result: Report | Gate) -> str:
    """The page of a gate, of a report, or of values alone."""
    if isinstance(result, Gate):
        return _gate_page(result)
    return _values_page(result) if result.has_values_alone else _report_page(result)


def _report_page(report: Report) -> str:
    from offby.render.pictures import picture  # Matplotlib is slow to import

    setup, (first, *rest) = report.setup, layout.lead(report) or [""]
    name = "Model error report" + f": {setup.actual}" * (setup.actual not in _BARE_NAMES)
    figures = layout.key_figures(report)
    these = "These four figures are" if len(figures) == 4 else "These figures are"
    is_named = figures and (report.ranking or len(setup.models) > 1)
    whose = f"{these} for {wording.short(report.recommended)}." if is_named else ""
    context = {
        "title": setup.title or name,
        "kicker": [name, prose.period(setup)],
        "heading": setup.title or first,
        "decision": first * bool(setup.title),
        "lead": rest,
        "figures": figures,
        "scope": f"{whose} {_scope(report)}".strip(),
        "points": None,
        "outcome": "",
    }
    for most in _SEGMENTS:
        sections = layout.sections(report, most)
        if (size := len(_page(context, sections).encode())) <= _TEXT_BYTES:
            break
    room, seen = _PAGE_BYTES - size, set()

    def drawn(items: Iterable[Any]) -> Iterator[Any]:
        """Each plot once, while the page has room for it."""
        nonlocal room
        for item in items:
            if isinstance(item, Pair):
                yield replace(item, items=list(drawn(item.items)))
            elif not isinstance(item, Plot):
                yield item
            elif item not in seen:
                seen.add(item)
                if (found := picture(report, item)) and found.size <= room:
                    room -= found.size
                    yield found

    return _page(context, {title: list(drawn(items)) for title, items in sections.items()})


def _gate_page(gate: Gate) -> str:
    points = prose.conditions(gate)
    context = {
        "title": gate.setup.title or "Model check",
        "kicker": ["Model check", prose.period(gate.setup)],
        "heading": gate.setup.title or prose.verdict(gate),
        "decision": prose.verdict(gate) * bool(gate.setup.title),
        "lead": [],
        "figures": [],
        "scope": _scope(gate),
        "outcome": gate.outcome,
        "points": Points(points + [("warning", warning) for warning in gate.warnings]),
    }
    return _page_of_tables(gate, context, prose.facts(gate))


def _values_page(report: Report) -> str:
    *facts, untested = prose.facts_of_values(report)
    context: dict[str, Any] = {
        "title": report.setup.title or "Model errors",
        "kicker": ["Values alone", prose.period(report.setup)],
        "heading": report.setup.title or "Model errors",
        "decision": "",
        "lead": [untested],
        "figures": [],
        "scope": _scope(report),
        "outcome": "",
        "points": None,
    }
    return _page_of_tables(report, context, facts)


def _page_of_tables(result: Report | Gate, context: dict[str, Any], facts: list[str]) -> str:
    """A page with no plots, and as many segments as fit in its size."""
    gaps = [tables.comparisons(result.setup, result.comparisons)] if result.comparisons else []
    for most in _SEGMENTS:
        sections: dict[str, list[Any]] = {
            "How far off": [tables.headline(result), *gaps],
            "Segments": list(breakdowns.of_each_key(result, most)),
            "Method": list(map(Note, facts)),
        }
        if len((text := _page(context, sections)).encode()) <= _PAGE_BYTES:
            break
    return text


def _scope(result: Report | Gate) -> str:
    rows, source = result.rows, f" of {result.setup.source}" * bool(result.setup.source)
    left_out = f"; {counted(sum(rows.left_out.values()))} left out" * bool(rows.left_out)
    return f"From {counted(rows.scored)}{source}{left_out}."


def _page(context: dict[str, Any], sections: dict[str, list[Any]]) -> str:
    environment = _environment()
    style, script = (environment.get_template(name).render() for name in ("page.css", "page.js"))
    filled = {title: shown for title, items in sections.items() if (shown := _shown(items))}
    own = {"style": Markup(style), "script": Markup(script), "sections": filled}
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
        f"script-src {_hash(script)}; base-uri 'none'; form-action 'none'"
    )
    return environment.get_template("page.html").render(context | own, policy=Markup(policy))


def _shown(items: Iterable[Any]) -> list[Any]:
    """Without what is empty, and without the plots that were not drawn."""
    shown = []
    for item in items:
        if isinstance(item, Pair | Folded):
            shown += [replace(item, items=own)] if (own := _shown(item.items)) else []
        elif item and item not in (Note(""), paragraph()) and not isinstance(item, Plot):
            shown.append(item)
    return shown


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _as_text(value: Any) -> Any:
    is_raw = isinstance(value, str) and not isinstance(value, Markup)
    return wording.visible(value) if is_raw else value


def _breakable(name: str) -> Markup:
    """Let long_snake_case_names wrap at their underscores."""
    return Markup("_<wbr>").join(wording.visible(name).split("_"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("offby.render"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"breakable": _breakable, "kind": lambda item: type(item).__name__}
    return environment
