"""Tables with rows that sum the others up, and that must not be scored."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tables.chance import Chance
from tables.draft import NO_CASE, Draft, single, stack, wide_frame
from tables.known import Known, draw_known
from tables.names import Names, draw_names, numbered

REGIONS = np.array(["North", "South", "East", "West"])
TOTALS = ["Total", "Total", "TOTAL", "Grand Total", "Sum", "Totals", "Gesamt", "Итого", "合计"]


def total_row(chance: Chance, rows: int) -> Draft:
    """A last row holds the sums or the means. With no label, only its values give it away."""
    known = draw_known(chance, rows)
    names = draw_names(chance, known.models)
    label = chance.one_of([*TOTALS, "Average", None, None])
    foot = known.summed(np.zeros(rows, int))
    if label == "Average":
        foot = replace(foot, actual=foot.actual / rows, predicted=foot.predicted / rows)
    column = chance.one_of(["item", "Name", "sku", "id"])
    body = wide_frame(known, names, {column: numbered("P-", np.arange(rows))})
    frame = stack([body, wide_frame(foot, names, {column: label}, NO_CASE)])
    notes = [f"labelled {label}" if label else "no label"]
    return Draft(single(frame), known, names, known.figures(), obvious=bool(label), notes=notes)


def subtotals(chance: Chance, rows: int) -> Draft:
    """A labelled sum follows each region's rows, as in a spreadsheet."""
    region, branch = chance.one_of([("{}", "Subtotal"), ("{}", "Total"), ("{} Total", None)])
    grand = chance.one_of([None, "Total", "Grand Total"])
    return _grouped(chance, rows, (region, branch), grand and (grand, None))


def rollup(chance: Chance, rows: int) -> Draft:
    """As SQL's ROLLUP writes them: a sum is blank in the columns that it runs over."""
    return _grouped(chance, rows, ("{}", None), (None, None))


def _grouped(chance: Chance, rows: int, subtotal: tuple, grand: tuple | None) -> Draft:
    """`subtotal` and `grand` give those rows' region and branch, where {} is the region's name."""
    known = draw_known(chance, rows)
    names = draw_names(chance, known.models)
    regions = chance.between(2, 4)
    region = np.sort(chance.labels(range(regions), rows))
    keys = {"region": REGIONS[region], "branch": numbered("B", np.arange(rows))}
    body = wide_frame(known, names, keys)
    frames = []
    for number, name in enumerate(REGIONS[:regions]):
        inside = region == number
        labels = {"region": subtotal[0].format(name), "branch": subtotal[1]}
        frames += [body[inside], _sum_row(known.take(inside), names, labels)]
    if grand:
        frames.append(_sum_row(known, names, dict(zip(keys, grand, strict=True))))
    notes = [f"subtotals labelled {subtotal}, total {grand}"]
    return Draft(single(stack(frames)), known, names, known.figures(), notes=notes)


def pivot_margins(chance: Chance, rows: int) -> Draft:
    """Every region has every product, and there are sums over each of the two, and over both."""
    regions = chance.between(2, 4)
    products = max(4, rows // regions)
    region, product = np.indices((regions, products)).reshape(2, -1)
    known = draw_known(chance, len(region))
    names = draw_names(chance, known.models)
    margin = chance.one_of(["All", "Total", "(all)", "__total"])
    by_region = {"region": REGIONS[:regions], "product": margin}
    by_product = {"region": margin, "product": numbered("P", np.arange(products))}
    frames = [
        wide_frame(known, names, {"region": REGIONS[region], "product": numbered("P", product)}),
        wide_frame(known.summed(region), names, by_region, NO_CASE),
        wide_frame(known.summed(product), names, by_product, NO_CASE),
        _sum_row(known, names, {"region": margin, "product": margin}),
    ]
    return Draft(single(stack(frames)), known, names, known.figures(), notes=[f"labelled {margin}"])


def _sum_row(known: Known, names: Names, labels: dict) -> pd.DataFrame:
    return wide_frame(known.summed(np.zeros(known.rows, int)), names, labels, NO_CASE)


LAYOUTS = [total_row, subtotals, rollup, pivot_margins]
