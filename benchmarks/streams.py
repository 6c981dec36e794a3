"""Peak memory of reading a stream, beside that of a file: python benchmarks/streams.py"""

import tempfile
from pathlib import Path

from scale import race

MAKE = """
import sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
random, schema = np.random.default_rng(0), None
for _ in range(240):
    y, stores = random.lognormal(4, 0.4, 125_000), random.integers(50, size=125_000)
    batch = pa.record_batch({"y": y, "pred": y + random.normal(size=len(y)), "store": stores})
    if schema is None:
        writer = pq.ParquetWriter(sys.argv[1], schema := batch.schema)
    writer.write(batch)
writer.close()
"""
SOURCES = {
    "a Parquet file": "rows = sys.argv[1]",
    "a RecordBatchReader": "import pyarrow as pa, pyarrow.parquet as pq; "
    "file = pq.ParquetFile(sys.argv[1], pre_buffer=False); "
    "rows = pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches(125_000))",
    "a DuckDB relation": "import duckdb; rows = duckdb.read_parquet(sys.argv[1])",
}
REPORT = "import sys, offby; {}; offby.evaluate(rows, by='store', metrics='mae')"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "rows.parquet"))
        race({"make": ["-c", MAKE, path]}, 1)
        found = race({name: ["-c", REPORT.format(code), path] for name, code in SOURCES.items()}, 2)
    print("| source | time | peak memory |\n|---|--:|--:|")
    for name, (seconds, peak) in found.items():
        print(f"| {name} | {seconds:.1f} s | {peak:,.0f} MiB |")
