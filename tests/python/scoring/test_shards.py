"""Several files, a folder or a pattern as the input."""

import gzip
import json

import numpy as np
import pytest
import tensorflow as tf
from commands import DEMO, command


@pytest.fixture
def folder(tmp_path):
    """Its files hold the prices from 1 to 6, and are as one job or another leaves them."""
    files = {
        "part-1.csv": b"unit_price,id\n1,a\n2,b\n",
        "part-2.csv": b"",
        "part-3.csv": b"id,unit_price\n",
        "part-4.csv.gz": gzip.compress(b"ID;city;Unit Price\nc;Oslo;3,0"),
        "part-5.json": b'{"id": "d", "unit_price": 4}\n',
        "part-10.jsonl": b'{"id": "e", "unit_price": 5}\n{"id": "f", "unit_price": 6}',
        "_SUCCESS": b'{"committer": "magic"}',
        ".part-1.csv.crc": b"crc\0\xff",
        "_temporary/part-1.csv": b"unit_price,id\n9,x\n",
    }
    for name, contents in files.items():
        path = tmp_path / "_job [1]" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(contents)
    return tmp_path / "_job [1]"


def prices(*arguments):
    return [json.loads(line)["unit_price"] for line in command("run", *arguments).splitlines()]


@pytest.mark.parametrize("name", ["_job [1]", "_job [1]/", "link/*", "link/part-*", "l*"])
def test_a_folder_or_a_pattern(shop, folder, name):
    (folder.parent / "link").symlink_to(folder)
    path = f"{folder.parent}/{name}"
    assert prices(shop, "--input", path, "--keep", "id") == [1, 2, 3, 4, 5, 6]


def test_several_files_in_the_order_given(shop, folder):
    first, second = folder / "part-5.json", folder / "part-1.csv"
    assert prices(shop, "--input", first, second) == [4, 1, 2]
    assert prices(shop, "--input", first, "--input", second) == [4, 1, 2]
    assert prices("--input", first, second, shop, "--threads", 1) == [4, 1, 2]
    assert prices("--input", first, shop, "--threads", 1) == [4]


def test_many_shards_keep_their_order(shop, tmp_path):
    for shard in range(200):
        rows = "".join(f"{shard * 70 + row}\n" for row in range(70))
        (tmp_path / f"rows-{shard:05}-of-00200").write_text("unit_price\n" + rows)
    assert prices(shop, "--input", tmp_path, "--threads", 4) == list(range(14000))


def test_npz_shards_are_rows(tmp_path):
    np.savez(tmp_path / "a.npz", words=[["to", "Rome"]] * 2)
    np.savez(tmp_path / "b.npz", words=[["Oslo"]])
    assert len(command("run", DEMO, "--input", tmp_path).splitlines()) == 3
    assert "3 rows of" in command("verify", DEMO, "--input", tmp_path)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("unit_price\n1\nx\n", "part-7.csv:3: column 'unit_price'"),
        ("7,a\n", "part-7.csv:1: expected columns"),
    ],
)
def test_a_fault_names_its_file(shop, folder, contents, words):
    (folder / "part-7.csv").write_text(contents)
    assert words in command("run", shop, "--input", folder, status=1)


@pytest.mark.parametrize(
    ("first", "second", "flag"),
    [("1\t2\tNA", "1\tNA\ta", "--missing"), ("1.250\t2\ta", "2,5\t2\ta", "--decimal-mark")],
)
def test_one_shard_can_put_another_in_doubt(shop, tmp_path, first, second, flag):
    (tmp_path / "a").write_text("unit_price\tcount\tcity\n" + first)
    (tmp_path / "b").write_text("unit_price\tcount\tcity\n" + second)
    said = command("run", shop, "--input", tmp_path, status=1)
    assert f"{tmp_path}/a:2: " in said
    assert f"{tmp_path}/b:2 " in said
    assert flag in said


def test_a_shard_that_may_be_columns_is_not_one_row_in_silence(saved, tmp_path):
    def build():
        records = tf.compat.v1.placeholder(tf.string, [None])
        ids = tf.io.parse_example(records, {"ids": tf.io.VarLenFeature(tf.int64)})["ids"]
        return {"records": records}, {"ids": tf.sparse.to_dense(ids)}

    for name in ("a.json", "b.json"):
        (tmp_path / name).write_text('{"ids": [1, 2]}')
    run = ["run", saved(build), "--input", tmp_path]
    assert "--input-format jsonl" in command(*run, status=1)
    assert command(*run, "--input-format", "jsonl") == '{"ids":[1,2]}\n' * 2


def test_no_file_is_passed_over(shop, folder, tmp_path):
    assert "found no file" in command("run", shop, "--input", tmp_path / "*.csv", status=1)
    assert "found no file" in command("run", shop, "--input", tmp_path, status=1)
    assert "absent" in command("run", shop, "--input", folder, tmp_path / "absent", status=1)
    (folder / "day=1").mkdir()
    assert "a folder within a folder" in command("run", shop, "--input", folder, status=1)


def test_the_output_replaces_no_shard(shop, folder):
    said = command("run", shop, "--input", folder, "--output", folder / "part-3.csv", status=2)
    assert "overwrite the input" in said


@pytest.mark.parametrize("name", ["b", "b.csv", "b.json"])
@pytest.mark.parametrize("blank", [b"\n \r\n", b"\xef\xbb\xbf", b"\xff\xfe\n\0", b'""\n,,\n'])
def test_a_blank_shard_has_no_rows(shop, tmp_path, name, blank):
    (tmp_path / "a.csv").write_text("unit_price,id\n1,a\n,\n")
    (tmp_path / name).write_bytes(blank)
    (tmp_path / "c.csv").write_text("unit_price\n2\n")
    assert prices(shop, "--input", tmp_path) == [1, 2]


def test_empty_rows_may_end_any_shard(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("id,words,day\n1,Oslo,2\n,,\n,,\n")
    assert len(command("run", DEMO, "--input", tmp_path).splitlines()) == 2


def test_a_pattern_may_spell_out_a_hidden_name(shop, tmp_path):
    for price, name in enumerate(
        ["a/_out/1.csv", "b/_out/2.csv", "b/_out/_3.csv", "_c/_out/4.csv"]
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"unit_price\n{price}\n")
    (tmp_path / "d").mkdir()
    assert prices(shop, "--input", tmp_path / "*/_out/*.csv") == [0, 1]
    assert prices(shop, "--input", tmp_path / "b/_out/_*") == [2]
