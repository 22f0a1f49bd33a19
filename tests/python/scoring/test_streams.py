"""A model that keeps state takes a file's rows as the calls of streams."""

import functools
import io
import json
import random
import subprocess
import sys

import numpy as np
import pytest
from commands import DEMO, PATH, ROOT
from digest_model import digests, stream_digests


@pytest.fixture
def stream(score, digest_model):
    return functools.partial(score, model=digest_model)


def csv_of(keys, values):
    return "Device,x\n" + "".join(f"{key},{x}\n" for key, x in zip(keys, values, strict=True))


@pytest.mark.parametrize("threads", [1, 4])
def test_rows_go_in_order_across_chunks_and_threads(stream, threads):
    rng = random.Random(0)
    keys, values = rng.choices("abcdefg", k=3000), rng.choices(range(500), k=3000)
    whole = stream(csv_of(keys, values), "--threads", threads)
    assert whole.column("y") == digests(values)
    assert "as one stream; --stream-by" in whole.messages

    apart = stream(csv_of(keys, values), "--threads", threads, "--stream-by", "device")
    assert apart.rows == [{"y": y} for y in stream_digests(keys, values)]
    assert apart.messages == ""


def test_streams_go_on_across_shards_and_formats(stream, tmp_path):
    (tmp_path / "b.jsonl").write_text('{"device": 7, "x": 3}\n{"device": "8", "x": 4}\n')
    np.savez(tmp_path / "c.npz", device=[8, 7], x=[5, 6])
    shards = tmp_path / "b.jsonl", tmp_path / "c.npz"
    done = stream(csv_of([7, 8], [1, 2]), *shards, "--stream-by", "device", "--keep", "device,x")
    assert done.column("y") == stream_digests([7, 8, 7, 8, 8, 7], range(1, 7))
    assert [*done.rows[0]] == ["device", "x", "y"]


def test_an_input_may_tell_the_streams_apart(stream):
    values = [1, 2, 1, 1, 2]
    done = stream(csv_of("abcde", values), "--stream-by", "x", "--keep", "device")
    assert done.column("y") == stream_digests(values, values)
    assert done.column("device") == [*"abcde"]


def test_a_bad_row_leaves_its_stream_as_it_was(stream):
    rows = csv_of(["a", "a", "", "a", "NA", "a"], [1, -1, 2, "word", 3, 4])
    flags = "--stream-by", "device", "--missing", "NA"
    assert "rows.csv:3" in stream(rows, *flags, status=1).messages
    done = stream(rows, *flags, "--skip-bad-rows")
    assert done.column("y") == digests([1, 4])
    assert done.messages.count("tells the streams apart") == 2


def test_the_column_must_be_there(stream):
    done = stream(csv_of("a", [1]), "--stream-by", "user", status=1)
    assert "no column 'user' to stream by" in done.messages


def test_named_tensors_are_one_call(stream):
    arrays = io.BytesIO()
    np.savez(arrays, x=[5])
    assert stream(arrays.getvalue(), name="call.npz").column("y") == digests([5])


def test_arrays_too_long_for_one_call_are_frames(score):
    arrays = io.BytesIO()
    np.savez(arrays, text=["please st", "op here"])
    done = score(arrays.getvalue(), name="frames.npz", model=ROOT / "examples/streaming/model")
    assert done.column("ends") == [[], [11]]


def test_a_model_without_state_gives_the_same_answers(score):
    rows = "id,words\n1,Oslo\n1,Rome\n"
    assert score(rows, "--stream-by", "id", model=DEMO) == score(rows, model=DEMO)


def test_many_large_streams_wait_on_disk(digest_model, tmp_path):
    count, floats = 100, 1 << 20
    keys, values = [*range(count)] * 2, range(2 * count)
    rows = [f"{key},{x},w{x},{floats}\n" for key, x in zip(keys, values, strict=True)]
    (tmp_path / "rows.csv").write_text("device,x,word,floats\n" + "".join(rows))
    # A child starts with its parent's peak, so a small parent measures it.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    flags = ["--signature", "grow", "--input", tmp_path / "rows.csv", "--stream-by", "device"]
    *lines, peak = subprocess.check_output(
        [sys.executable, "-c", measure, "fuseline", "run", digest_model, *flags, "--threads", "2"],
        env={"PATH": PATH, "TMPDIR": tmp_path},
    ).splitlines()
    answers = [json.loads(line) for line in lines]
    assert [row["y"] for row in answers] == stream_digests(keys, values)
    assert [row["before"] for row in answers] == [""] * count + [f"w{x}" for x in range(count)]
    assert [row["largest"] for row in answers[count:]] == [*range(count)]
    assert int(peak) << 10 < 0.75 * count * 4 * floats
