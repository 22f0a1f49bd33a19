"""Rows a second and peak memory of `fuseline run`, for a short file and for one ten times as long.

    python bench/scoring.py MODEL [--signature NAME] [--rows 1000000]

The model takes Examples. Rows are made from its features, with one value for each. Text is piped
in, so that the long file needs no disk. Parquet is a file in TMPDIR, in row groups of a million
rows. The answers are written to /dev/null, in the same format.
"""

import argparse
import csv
import io
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLE_ROWS = 10_000
FORMATS = ["csv", "jsonl", "parquet"]
Row = dict[str, object]
# A child starts with its parent's peak memory, so a small parent measures it.
MEASURE = """import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status != 0)"""


def made_rows(command: str, model: list[str]) -> list[Row]:
    report = json.loads(subprocess.check_output([command, "inspect", "--json", *model]))
    rng = random.Random(0)
    draw = {
        "float32": lambda: round(rng.lognormvariate(0, 1), 4),
        "int64": lambda: rng.randrange(10),
        "string": lambda: f"v{int(rng.paretovariate(0.2)) % 10**6:07x}",
    }
    features = report["features"]
    return [{f["name"]: draw[f["dtype"]]() for f in features} for _ in range(SAMPLE_ROWS)]


def as_csv(rows: list[Row]) -> tuple[bytes, bytes]:
    """The header, and the rows."""
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    header, _, body = text.getvalue().encode().partition(b"\n")
    return header + b"\n", body


def as_json_lines(rows: list[Row]) -> tuple[bytes, bytes]:
    return b"", "".join(json.dumps(row) + "\n" for row in rows).encode()


def save_parquet(rows: list[Row], repeats: int, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.concat_tables([pa.Table.from_pylist(rows)] * repeats), path, 1_000_000)


def measure(run: list[str], rows: int, piped: list[bytes]) -> list[str]:
    """Times include loading."""
    start = time.perf_counter()
    command = [sys.executable, "-S", "-c", MEASURE, *run]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin is not None
        process.stdin.writelines(piped)
        usage, _ = process.communicate()
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise SystemExit(process.returncode)
    cpu_seconds, kilobytes = map(float, usage.split())
    rates = [f"{rows / each:,.0f}" for each in (seconds, cpu_seconds)]
    return [f"{rows:,}", *rates, f"{kilobytes / 1024:.1f} MB"]


def measure_format(run: list[str], name: str, rows: list[Row], repeats: int) -> list[str]:
    run = [*run, "--input-format", name, "--output", os.devnull, "--output-format", name]
    if name != "parquet":
        header, body = {"csv": as_csv, "jsonl": as_json_lines}[name](rows)
        return measure([*run, "--input", "-"], repeats * len(rows), [header, *[body] * repeats])
    with tempfile.TemporaryDirectory() as folder:
        save_parquet(rows, repeats, path := Path(folder, "rows.parquet"))
        return measure([*run, "--input", str(path)], repeats * len(rows), [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("--signature")
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the short file")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--command", default=str(Path(__file__).parents[1] / "build/bin/fuseline"))
    arguments = parser.parse_args()

    model = [
        arguments.model,
        *(["--signature", arguments.signature] if arguments.signature else []),
    ]
    rows = made_rows(arguments.command, model)
    print("| format | rows | rows a second | rows a CPU second | peak memory |\n|" + " --- |" * 5)
    run = [arguments.command, "run", *model]
    for name in arguments.formats:
        for count in (arguments.rows, 10 * arguments.rows):
            figures = measure_format(run, name, rows, max(count // SAMPLE_ROWS, 1))
            print("|", " | ".join([name, *figures]), "|", flush=True)


if __name__ == "__main__":
    main()
