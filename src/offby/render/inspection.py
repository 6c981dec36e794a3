"""What `inspect` says of a layout."""

import shlex
from collections.abc import Iterator

from offby import wording
from offby.errors import counted, listed
from offby.render.blocks import Block, Bullets, Heading, paragraph
from offby.results.layout import Layout, Split

_MOST_UNUSED = 12


def document(layout: Layout) -> Iterator[Block]:
    if roles := [line for line in _columns(layout) if line]:
        yield from (Heading("Columns"), Bullets(tuple(roles)))
    if layout.actual and layout.models:
        yield from (Heading("Rows"), Bullets((_case(layout), *_left_out(layout))))
    for question in layout.questions:
        yield from (Heading("Open question"), paragraph(question.text))
        yield paragraph(*(f"For example, add {shlex.join(flags)}" for flags in question.commands))


def columns(layout: Layout) -> list[dict[str, str]]:
    """Each column's name, role and reason, in the tables' order."""
    roles = {name: ", ".join(own) for name, own in layout.roles().items()}
    roles |= dict.fromkeys(layout.passed_over, "passed over") | dict.fromkeys(
        layout.unused, "unused"
    )
    return [
        {"name": name, "role": roles[name], "reason": layout.reasons.get(name, "")}
        for name in dict.fromkeys([*layout.reasons, *roles])
        if name in roles
    ]


def _columns(layout: Layout) -> Iterator[str]:
    unused = []
    for column in columns(layout):
        name, role, reason = column["name"] or "the index", column["role"], column["reason"]
        if role == "unused" and not reason:
            unused.append(name)
        else:
            yield f"{name}: {role}" + f" ({reason})" * bool(reason)
    yield f"Unused: {wording.joined(unused, _MOST_UNUSED)}" if unused else ""


def _case(layout: Layout) -> str:
    pieces = ["model"] * bool(layout.model_column) + ["quantile level"] * bool(
        layout.quantile_column
    )
    pieces += ["file"] * (layout.files == "models")
    again = f", and comes once for each {wording.joined([*pieces, *layout.repeats])}"
    again *= bool(pieces or layout.repeats)
    if layout.case:
        return f"One case is one {wording.joined(layout.case)}{again}."
    if pieces:
        return f"No key tells the cases apart. A case is known by its position{again}."
    return f"No key tells the cases apart. Each row is one case{again}."


def _left_out(layout: Layout) -> Iterator[str]:
    for column, labels in layout.where.items():
        yield f"Only the rows where {column} is {listed(list(labels))} are read."
    for split in filter(None, [layout.file_split, layout.split]):
        yield _split(split)
    for totals in (totals for totals in layout.totals if totals.labels):
        marks = listed(list(totals.labels))
        yield f"Left out as totals: the rows where {totals.column} is {marks}."
    if hierarchy := layout.hierarchy:
        parents = listed(list(hierarchy.labels))
        yield f"Scored apart, as the higher levels of a hierarchy: {parents}."
    if counts := layout.row_counts:
        reasons = wording.joined(f"{n:,} ({reason})" for reason, n in counts.left_out.items())
        yield (
            f"{counts.scored:,} of {counted(counts.read)} would be scored; "
            + (f"left out {reasons}." if reasons else "none left out.")
        )


def _split(split: Split) -> str:
    what = f"The rows where {split.column} is" if split.column else "The files"
    others = {"training rows": split.training, "another split": split.other}
    rest = (f" Left out as {kind}: {listed(list(own))}." for kind, own in others.items() if own)
    return f"{what} {listed(list(split.scored))} are scored.{''.join(rest)}"
