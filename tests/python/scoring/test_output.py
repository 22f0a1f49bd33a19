import csv
import io
import json
import os
import pty
import subprocess

import numpy as np
import pytest
from commands import PATH

ROWS = 'id,unit_price,city,sizes\n007,1.5,Oslo,"[1,2]"\n,2,"a,""b""","[3,4]"\n'


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_delimited_text(score, tmp_path, name, delimiter):
    score(ROWS, "--keep", "id", "--output", tmp_path / name)
    assert list(csv.reader(io.StringIO((tmp_path / name).read_text()), delimiter=delimiter)) == [
        ["id", "city", "codes", "count", "sizes", "tags", "unit_price"],
        ["007", "Oslo", "[]", "-1", "[1.0,2.0]", "[]", "1.5"],
        ["", 'a,"b"', "[]", "-1", "[3.0,4.0]", "[]", "2.0"],
    ]


FORMULAS = ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\t1", "\uff1d1", "-inf", "+1-2", "-e1"]
NO_FORMULAS = ["-5", "+4712345678", "-.5", "-1,5", "+1e-3", "-1e999", "a=b", "a-b"]


@pytest.mark.parametrize("is_guarded", [True, False])
def test_text_cannot_become_a_formula(score, is_guarded):
    rows = [{"=id": text, "city": text, "unit_price": -1} for text in FORMULAS + NO_FORMULAS]
    flags = ["--keep", "=id", "--output-format", "csv"] + ["--no-formula-guard"] * (not is_guarded)
    run = score(json.dumps(rows), *flags, name="a.json")
    written = list(csv.DictReader(io.StringIO(run.output)))
    guard = "'" * is_guarded
    want = [guard + text for text in FORMULAS] + NO_FORMULAS
    assert [row[guard + "=id"] for row in written] == [row["city"] for row in written] == want
    assert written[0]["unit_price"] == "-1.0"
    assert ("21 cells that a spreadsheet would run" in run.messages) == is_guarded
    assert ("--no-formula-guard" in run.messages) == is_guarded


@pytest.mark.parametrize(
    "name",
    ["a.feather", "a.ORC", "a.avro", "a.h5", "a.tfrecord", "a.csv.zst", "a.jsonl.gz", "a.7z"],
)
def test_a_format_that_is_not_written_is_refused_by_its_name(score, tmp_path, name):
    out = tmp_path / name
    assert f"found {out.suffix}" in score(ROWS, "--output", out, status=2).messages
    assert not out.exists()


def test_a_flag_names_the_format_but_compresses_nothing(score, tmp_path):
    score(ROWS, "--output-format", "csv", "--output", tmp_path / "a.scores")
    assert (tmp_path / "a.scores").read_text().startswith("city,")
    score(ROWS, "--output-format", "csv", "--output", tmp_path / "a.csv.gz", status=2)


@pytest.mark.parametrize("name", ["out", "out.txt", "out.2024", "tmp.aB3dEf9XyZ", "v1.x/out"])
def test_a_name_that_promises_no_format_gets_json_lines(score, tmp_path, name):
    (tmp_path / "v1.x").mkdir()
    score(ROWS, "--output", tmp_path / name)
    assert (tmp_path / name).read_text() == score(ROWS).output


def in_shell(redirections, shop, *flags, cwd):
    script = f'fuseline run "$@" --input - {redirections}'
    return subprocess.run(
        ["sh", "-c", script, "sh", shop, *flags],
        input=b"unit_price\n1\n",
        cwd=cwd,
        env=os.environ | {"PATH": PATH},
        capture_output=True,
    )


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/3", "/proc/self/fd/1", "link"])
def test_an_open_stream_is_written_where_it_stands(shop, tmp_path, name):
    (tmp_path / "link").symlink_to("/dev/stdout")
    (tmp_path / "all").write_text("earlier\n")
    assert in_shell(">>all 3>&1", shop, "--output", name, cwd=tmp_path).returncode == 0
    earlier, row = (tmp_path / "all").read_text().splitlines()
    assert (earlier, json.loads(row)["unit_price"]) == ("earlier", 1)


def test_a_closed_stream_lends_its_number_to_no_file(shop, tmp_path):
    assert in_shell("2>&-", shop, "--output", "out", cwd=tmp_path).returncode == 0
    assert json.loads((tmp_path / "out").read_text())["unit_price"] == 1
    assert b"cannot be written" in in_shell(">&-", shop, cwd=tmp_path).stderr
    assert b"cannot be read" in in_shell("<&-", shop, "--output", "out", cwd=tmp_path).stderr


def test_a_json_array(score):
    lines = score(ROWS, "--keep", "id")
    assert json.loads(score(ROWS, "--keep", "id", "--output-format", "json").output) == lines.rows
    assert lines.column("id") == ["007", None]


def test_npz(score, tmp_path):
    out = tmp_path / "out.npz"
    score(ROWS + f'9,3,{"x" * 99},"[5,6]"\n' * 5000, "--keep", "id", "--output", out)
    with np.load(out) as arrays:
        assert arrays["id"][:3].tolist() == [b"007", b"", b"9"]
        assert arrays["city"][[0, -1]].tolist() == [b"Oslo", b"x" * 99]
        assert arrays["sizes"].dtype == np.float32
        assert arrays["sizes"].tolist() == [[1, 2], [3, 4]] + [[5, 6]] * 5000
    assert "rows of one shape" in score(ROWS + "9,3,x,5\n", "--output", out, status=1).messages


def test_no_rows(score, tmp_path):
    run = score("unit_price\n", "--output-format", "csv")
    assert run.output == "city,codes,count,sizes,tags,unit_price\n"
    assert "it has no rows" in run.messages
    score("unit_price\n", "--output", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as arrays:
        assert arrays["unit_price"].shape == (0,)
    assert "no good one" in score("unit_price\nx\n", "--skip-bad-rows", status=1).messages


def test_kept_columns_must_exist_and_be_new(score):
    assert "no column 'key' to keep" in score(ROWS, "--keep", "key", status=1).messages
    assert "two columns" in score(ROWS, "--keep", "id,id", status=2).messages
    assert "an output has that name" in score(ROWS, "--keep", "city", status=1).messages


def test_output_appears_whole_or_not_at_all(score, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("earlier")
    score("unit_price\n" + "1\n" * 9000 + "x\n", "--output", out, status=1)
    assert (
        "overwrite the input" in score(ROWS, "--output", tmp_path / "rows.csv", status=2).messages
    )
    assert out.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "rows.csv"]


def test_progress_on_a_terminal(shop, tmp_path):
    terminal, its_other_end = pty.openpty()
    subprocess.run(
        ["fuseline", "run", shop, "--input", "-", "--output", tmp_path / "out"],
        input=b"unit_price\n1\n2\n",
        stderr=its_other_end,
        env=os.environ | {"PATH": PATH},
        check=True,
    )
    os.close(its_other_end)
    shown = b""
    while not shown.endswith(b"2 rows\r\x1b[K"):
        shown += os.read(terminal, 4096)
    os.close(terminal)
