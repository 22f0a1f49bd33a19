"""`fuseline run` with Parquet on either side."""

import datetime
import gzip
import io
import json
import os
import signal
import subprocess
import sys
from decimal import Decimal

import fuseline
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from commands import DEMO, PATH, command, finished
from digest_model import stream_digests

tf1 = tf.compat.v1

PRICES = pa.table({"id": [7, 8], "unit_price": [1.5, 2.5]})
NOON = datetime.datetime(2024, 2, 29, 12)
# Columns that no model reads, with their first cell in JSON. The second is null.
ODD_COLUMNS = {
    "big": (pa.array([2**64 - 1, None], pa.uint64()), "18446744073709551615"),
    "share": (pa.array([0.1, None], pa.float32()), "0.1"),
    "money": (pa.array([Decimal("1.50"), None]), "1.50"),
    "at": (pa.array([NOON, None], pa.timestamp("ns")), '"2024-02-29 12:00:00.000000000"'),
    "day": (pa.array([NOON.date(), None]), '"2024-02-29"'),
    "took": (pa.array([1500, None], pa.duration("ms")), "1.500"),
    "kind": (pa.array(["007", None]).dictionary_encode(), '"007"'),
    "raw": (pa.array([b"\xff", None]), '{"b64":"/w=="}'),
    "who": (pa.array([{"n": "é", "on": [True, None]}, None]), '{"n":"é","on":[true,null]}'),
    "pairs": (
        pa.array([{"a": 1}, None], pa.map_(pa.string(), pa.int8())),
        '[{"key":"a","value":1}]',
    ),
    "pair": (pa.array([[1, 2], None], pa.large_list(pa.int32())), "[1,2]"),
    "nothing": (pa.nulls(2), "null"),
}
ODD = pa.table({"unit_price": [1, 2]} | {name: cells for name, (cells, _) in ODD_COLUMNS.items()})


def parquet(table, **options):
    pq.write_table(table, written := io.BytesIO(), **options)
    return written.getvalue()


@pytest.fixture
def to_parquet(score, tmp_path):
    def to_parquet(contents, *flags, **options):
        score(contents, "--output", tmp_path / "out.parquet", *flags, **options)
        return pq.read_table(tmp_path / "out.parquet")

    return to_parquet


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_answers_are_those_of_predict(to_parquet, shop, library):
    rows = {
        "Unit Price": [Decimal("1.25"), Decimal(2), Decimal(3)] * 3000,
        "count": [1, None, 3] * 3000,
        "city": ["Oslo", None, "Rome"] * 3000,
        "tags": [["a", "b"], [], None] * 3000,
        "sizes": [None] * 9000,
        "unread": [{"at": NOON}] * 9000,
    }
    saved = io.BytesIO()
    if library == "pandas":
        frame = pd.DataFrame(rows, index=range(9000, 0, -1)).astype({"city": "category"})
        frame.to_parquet(saved, row_group_size=8500)
    else:
        kinds = {"city": pl.Categorical, "tags": pl.List(pl.Categorical)}
        pl.DataFrame(rows).cast(kinds).write_parquet(saved, row_group_size=2000)
    got = to_parquet(saved.getvalue(), "--threads", "3")  # It is called rows.csv.
    assert got.slice(0, 2).select(["unit_price", "count", "city", "tags"]).to_pylist() == [
        {"unit_price": 1.25, "count": 1, "city": "Oslo", "tags": ["a", "b"]},
        {"unit_price": 2, "count": -1, "city": "?", "tags": []},
    ]
    with pytest.warns(UserWarning, match="codes"):
        assert got.equals(fuseline.load(shop).predict(pa.table(rows)))


def test_kept_columns_keep_their_types(to_parquet):
    names = list(ODD_COLUMNS)
    got = to_parquet(parquet(ODD), "--keep", ",".join(names))
    assert got.select(names).equals(pq.read_table(io.BytesIO(parquet(ODD))).select(names))


def test_kept_columns_as_text(score):
    run = score(parquet(ODD), "--keep", ",".join(ODD_COLUMNS))
    cells = ",".join(f'"{name}":{text}' for name, (_, text) in ODD_COLUMNS.items())
    assert run.output.startswith("{" + cells)
    assert [run.rows[1][name] for name in ODD_COLUMNS] == [None] * len(ODD_COLUMNS)


def test_sparks_timestamps_do_not_wrap_around(to_parquet):
    table = pa.table({"unit_price": [1], "until": [datetime.datetime(9999, 12, 31)]})
    got = to_parquet(parquet(table, flavor="spark", store_schema=False), "--keep", "until")
    assert got["until"].equals(table["until"])


def test_other_formats_to_parquet(to_parquet):
    got = to_parquet("id,unit_price\n007,1\n,2\n", "--keep", "id")
    assert got.select(["id", "unit_price"]).to_pydict() == {
        "id": ["007", None],
        "unit_price": [1, 2],
    }

    rows = [{"id": 2**60, "ids": [1], "mixed": 1}] * 100 + [{"ids": [], "mixed": {"a": 1}}]
    lines = "".join(json.dumps(row | {"unit_price": 1}) + "\n" for row in rows)
    got = to_parquet(lines, "--keep", "id,ids,mixed", name="rows.jsonl")
    assert got.select(["id", "ids", "mixed"]).slice(99).to_pylist() == [
        {"id": 2**60, "ids": [1], "mixed": "1"},
        {"id": None, "ids": [], "mixed": '{"a":1}'},
    ]

    got = to_parquet('{"words": [["to", "Rome"]]}', name="tensors.json", model=DEMO)
    assert got["tags"].to_pylist() == [["-", "TO"]]


def test_bad_rows_have_their_numbers_and_take_their_ids_along(score, tmp_path):
    prices = ["x" if row % 4000 == 3999 else str(row) for row in range(9000)]
    contents = parquet(pa.table({"id": range(9000), "unit_price": prices}), row_group_size=5000)
    flags = ["--keep", "id", "--output", tmp_path / "out.parquet"]
    assert "rows.csv:4000: column 'unit_price'" in score(contents, *flags, status=1).messages
    assert not (tmp_path / "out.parquet").exists()
    assert "rows.csv:8000: " in score(contents, *flags, "--skip-bad-rows").messages
    got = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert got["id"] == got["unit_price"] == [row for row in range(9000) if row % 4000 != 3999]


def test_words_for_missing_values(score):
    contents = parquet(pa.table({"unit_price": [1], "count": ["NA"], "city": ["NA"]}))
    assert "two readings" in score(contents, status=1).messages
    assert score(contents, "--missing", "NA").column("city") == ["?"]


def test_streams(to_parquet, digest_model):
    keys, values = [1, 2, 1, 1, 2], [3, 1, 4, 1, 5]
    contents = parquet(pa.table({"device": keys, "x": values}), row_group_size=2)
    got = to_parquet(contents, "--stream-by", "device", "--keep", "x", model=digest_model)
    assert got["x"].to_pylist() == values
    assert got["y"].to_pylist() == stream_digests(keys, values)


def test_a_partitioned_folder(shop, tmp_path):
    parts = {
        "city=New%20York/unit_price=1/part-0.snappy.parquet": pa.array([1], pa.int32()),
        "city=Oslo/unit_price=2/part-0.snappy.parquet": pa.array([], pa.float64()),
        "city=Oslo/unit_price=2/part-1.snappy.parquet": pa.nulls(1),
        "city=__HIVE_DEFAULT_PARTITION__/unit_price=3/000000_0": pa.array([2**40]),
    }
    table = tmp_path / "table"
    for name, ids in parts.items():
        (table / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"id": ids}), table / name)
        (table / name).with_name(".part.crc").write_text("crc")
    (table / "_SUCCESS").touch()
    run = ["run", shop, "--input", table]
    answers = [json.loads(line) for line in command(*run).splitlines()]
    assert [(row["city"], row["unit_price"]) for row in answers] == [
        ("New York", 1),
        ("Oslo", 2),
        ("?", 3),
    ]
    written = finished(*run, "--keep", "id", "--output-format", "parquet").stdout
    assert pq.read_table(io.BytesIO(written))["id"].to_pylist() == [1, None, 2**40]

    (table / "_delta_log").mkdir()
    assert "deleted rows" in command(*run, status=1)


def test_a_later_file_cannot_change_a_kept_value(saved, tmp_path):
    def build():
        x = tf1.placeholder(tf.int64, [None])
        return {"x": x}, {"y": x + 1}

    pq.write_table(pa.table({"id": range(140_000), "x": range(140_000)}), tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("id,x\n007,1\n")
    flags = ["--input", tmp_path, "--keep", "id", "--output-format", "parquet"]
    said = command("run", saved(build), *flags, status=1)
    assert "column 'id': the first rows made it int64, but later ones are string" in said


@pytest.fixture
def ids_kept_from(shop, tmp_path):
    """Scores a folder with a part for each array of ids, and gives the output's path."""

    def ids_kept_from(*parts):
        (tmp_path / "parts").mkdir()
        for number, ids in enumerate(parts):
            part = pa.table({"id": ids, "unit_price": [1] * len(ids)})
            pq.write_table(part, tmp_path / f"parts/{number}.parquet")
        output = tmp_path / "out.parquet"
        command("run", shop, "--input", tmp_path / "parts", "--keep", "id", "--output", output)
        return output

    return ids_kept_from


@pytest.mark.parametrize("in_lists", [False, True])
def test_parts_with_categories_of_their_own(ids_kept_from, in_lists):
    parts = [pa.array(pd.Categorical([f"{part}{i}" for i in range(100)])) for part in "ab"]
    if in_lists:
        parts = [pa.ListArray.from_arrays([0, 100], part) for part in parts]
    output = ids_kept_from(*parts)
    expected = parts[0].to_pylist() + parts[1].to_pylist()
    assert pq.read_table(output)["id"].to_pylist() == expected
    assert pl.read_parquet(output)["id"].to_list() == expected


def test_an_enum_of_polars_stays_one(score, tmp_path):
    frame = pl.DataFrame({"unit_price": [1, 2], "id": ["a", "b"]}).cast({"id": pl.Enum(["b", "a"])})
    frame.write_parquet(saved := io.BytesIO())
    score(saved.getvalue(), "--keep", "id", "--output", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["id"].equals(frame["id"], check_dtypes=True)

    # Polars would read a category that the first part lacks as a null.
    frame.cast({"id": pl.Enum(["a", "b", "c"])}).write_parquet(tmp_path / "more.parquet")
    flags = ["--input", tmp_path / "more.parquet", "--keep", "id", "--output-format", "parquet"]
    assert "made it an Enum" in score(saved.getvalue(), *flags, status=1).messages


def test_a_decimal_beside_floats_keeps_its_digits(ids_kept_from):
    output = ids_kept_from([Decimal("12345678901234567890")], [1.5])
    assert pq.read_table(output)["id"].to_pylist() == ["12345678901234567890", "1.5"]


def test_what_pandas_says_only_in_its_metadata(score, tmp_path):
    ids = pd.RangeIndex(50, 0, -10, name="count")
    users = pd.array([2**64 - 1, None, 1, 2, 3], "UInt64")
    months = pd.period_range("2024-01", periods=5, freq="M")
    frame = pd.DataFrame({"unit_price": 1, "user": users, "month": months}, ids)
    contents = frame.to_parquet(row_group_size=2)
    assert score(contents).column("count") == list(ids)
    assert "'month': pandas' periods" in score(contents, "--keep", "month", status=1).messages
    score(contents, "--keep", "user,month", "--output", tmp_path / "out.parquet")
    got = pd.read_parquet(tmp_path / "out.parquet").set_index("count")
    pd.testing.assert_frame_equal(got[["user", "month"]], frame[["user", "month"]])


def test_no_rows(to_parquet):
    got = to_parquet(parquet(PRICES.slice(0, 0)), "--keep", "id")
    assert (len(got), got["id"].type, got["unit_price"].type) == (0, pa.int64(), pa.float32())
    assert to_parquet("id,unit_price\n", "--keep", "id")["id"].type == pa.string()


def test_what_cannot_be_read_is_refused_with_the_cause(score):
    def refusal(contents):
        return score(contents, name="rows.parquet", status=1).messages

    whole = parquet(PRICES, write_page_checksum=True, compression="none", write_statistics=False)
    assert "rows.parquet: it is cut short, damaged or not Parquet" in refusal(whole[:-9])
    changed = whole.replace(np.float64(2.5).tobytes(), np.float64(3.5).tobytes())
    assert "rows.parquet: it is damaged" in refusal(changed)
    dates = parquet(pa.table({"unit_price": [NOON]}))
    assert "column 'unit_price': expected numbers" in refusal(dates)


def test_columns_that_are_not_needed_are_not_read(score):
    whole = parquet(PRICES)
    assert score(whole[:5] + b"\xff" * 20 + whole[25:]).column("unit_price") == [1.5, 2.5]


def test_a_header_that_starts_like_parquet(score):
    assert score("PAR1,unit_price\n1,2\n").column("unit_price") == [2]


def test_a_pipe(shop):
    run, contents = ["run", shop, "--input", "-"], gzip.compress(parquet(PRICES))
    assert "say --input-format parquet" in command(*run, stdin=contents, status=1)
    flags = ["--input-format", "parquet", "--keep", "id", "--output-format", "csv"]
    assert command(*run, *flags, stdin=contents).splitlines()[2].startswith("8,")


def test_verify_reads_it(shop, tmp_path):
    pq.write_table(PRICES, tmp_path / "rows")
    assert "2 rows of" in command("verify", shop, "--input", tmp_path / "rows")


def test_without_pyarrow_only_parquet_fails(score, tmp_path, monkeypatch):
    (tmp_path / "pyarrow.py").write_text("raise ModuleNotFoundError('No module named pyarrow')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for python in ("", "absent"):
        monkeypatch.setenv("FUSELINE_PYTHON", python)
        said = score(parquet(PRICES), model="not even loaded", status=1).messages
        assert "pip install 'fuseline[arrow]'" in said
    assert score("unit_price\n1\n").column("unit_price") == [1]


def test_ctrl_c_leaves_no_output(shop, tmp_path):
    run = ["fuseline", "run", shop, "--input", "-", "--output", tmp_path / "out.parquet"]
    with subprocess.Popen(
        run,
        stdin=subprocess.PIPE,
        env=os.environ | {"PATH": PATH},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"unit_price\n" + b"1.000000000000000000\n" * 20_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_a_row_group(saved, tmp_path):
    def build():
        x = tf1.placeholder(tf.float32, [None])
        return {"x": x}, {"y": x * 2}

    # A child starts with its parent's peak, so a small parent measures it.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    model, path, width = saved(build), tmp_path / "rows.parquet", 256

    def peak(rows):
        noise = pa.py_buffer(np.random.default_rng(0).bytes(rows * width))
        ids = pa.Array.from_buffers(pa.binary(width), rows, [None, noise])
        table = pa.table({"id": ids, "x": np.zeros(rows)})
        pq.write_table(table, path, row_group_size=rows, compression="none")
        run = ["fuseline", "run", model, "--input", path, "--keep", "id", "--threads", "2"]
        run += ["--output", os.devnull, "--output-format", "parquet"]
        environment = os.environ | {"PATH": PATH}
        return (
            int(subprocess.check_output([sys.executable, "-c", measure, *run], env=environment))
            << 10
        )

    few, many = 250_000, 750_000
    assert peak(many) - peak(few) < (many - few) * width / 3
    path.unlink()
