import io
import json
import os
import re
import shutil
import subprocess

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from commands import DEMO, PATH, ROOT, command
from oracle import assert_same

tf1 = tf.compat.v1
DTYPES = ["float16", "float32", "float64", "int8", "int32", "int64", "uint64", "bool", "string"]


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    with tf.Graph().as_default() as graph:
        for dtype in DTYPES:
            tf1.placeholder(dtype, name=dtype)
        tf.shape(tf1.placeholder("int64", [None, 2], name="ids/indices"), name="shape")
        records = tf1.placeholder("string", [None], name="records")
        features = {"age": tf.io.FixedLenFeature([1], tf.float32, [1.5])}
        tf.identity(tf.io.parse_example(records, features)["age"], name="age")
    path = tmp_path_factory.mktemp("graph") / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


@pytest.fixture
def echo(graph):
    """Runs the graph with the named inputs as its outputs."""

    def echo(names, contents, *flags, status=0):
        ends = ["--inputs", names, "--outputs", names]
        return command("run", *ends, graph, "--input", "-", *flags, stdin=contents, status=status)

    return echo


def npz(save=np.savez, **arrays):
    buffer = io.BytesIO()
    save(buffer, **arrays)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ("float32", "[0.1,1e+30,-0.0,2.0,NaN,Infinity,-Infinity]"),
        ("float64", "[[0.30000000000000004],[5e-324]]"),
        ("float16", "0.5"),
        ("int64", "[-9223372036854775808,9007199254740993]"),
        ("uint64", "18446744073709551615"),
        ("bool", "[[true,false]]"),
        ("int32", "[[],[]]"),
        ("string", r'["é😀\"\\\n\u0000\u001b",{"b64":"/wA="},""]'),
        ("string", '{"b64":"/w=="}'),
    ],
)
def test_json_comes_back_as_it_went_in(echo, tmp_path, dtype, text):
    line = f'{{"{dtype}":{text}}}\n'
    echo(dtype, line, "--output", tmp_path / "out.json")
    assert (tmp_path / "out.json").read_text() == line


def test_a_line_for_each_row_only_if_the_outputs_agree(echo):
    lines = echo("int32,string", '\ufeff{"int32": [[1, 2], [3, 4]],\r\n "string": ["a", "b"]}\r\n')
    assert lines == '{"int32":[1,2],"string":"a"}\n{"int32":[3,4],"string":"b"}\n'
    whole = '{"int32":[1],"string":["a","b"]}\n'
    assert echo("int32,string", whole) == whole


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ('{"ids/indices": []}', [0, 2]),
        ('{"ids": {"indices:0": [[1, 2]]}}', [1, 2]),
        ('{"ids/indices": {"dtype": "int64", "data": [1, 2, 3, 4], "shape": [2, 2]}}', [2, 2]),
    ],
)
def test_other_ways_to_write_a_tensor(graph, text, shape):
    lines = command(
        "run", graph, "--outputs", "shape", "--output-format", "json", "--input", "-", stdin=text
    )
    assert json.loads(lines)["shape"] == shape


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "found nothing"),
        ("[1]", "expected a JSON object"),
        ("// note\n{}", "found '// note'"),
        ('{"int8": 1,}', "a comma"),
        ('{"int8": [1, 2', "malformed JSON"),
        ('{"int8":\n[1 2]}', "malformed JSON on line 2"),
        ('{"int8": 1}\n}', "more text on line 2"),
        ('{"int8": 1, "int8": 2}', "given twice"),
        ("{}", "'int8' is missing"),
        ('{"other": 1}', "no input 'other'; it has 'int8'"),
        ('{"int8": [[1], [2, 3]]}', "axis 1, found 1 and 2"),
        ('{"int8": [[1], 2]}', "expected a list"),
        ('{"int8": [1, [2]]}', "one depth"),
        ('{"int8": [[], 2]}', "expected a list"),
        ('{"int8": 128}', "128 does not fit"),
        ('{"int8": 1.5}', "found 1.5"),
        ('{"int8": null}', "found null"),
        ('{"int8": {"shape": [3], "data": [1]}}', "cannot hold 1"),
        ('{"int8": ' + "[" * 9999 + "]" * 9999 + "}", "may nest 64 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json_is_explained(echo, text, words):
    assert words in echo("int8", text, status=1)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_as_numpy_writes_it(echo, tmp_path, save):
    grid = np.arange(24).reshape(2, 3, 4)
    arrays = {
        "float32": np.asfortranarray(grid / 2),
        "float16": np.float16(1.5),
        "int32": grid.astype(">i8"),
        "int64": np.zeros((0, 3)),
        "bool": np.array([True, False]),
        "string": np.array([["é😀", ""], ["a\0b", "c"]]).T,
    }
    echo(",".join(arrays), npz(save, **arrays), "--output", tmp_path / "out.npz")
    arrays["string"] = np.char.encode(arrays["string"])
    with np.load(tmp_path / "out.npz") as written:
        for dtype, array in arrays.items():
            assert_same(written[dtype], array if dtype == "string" else array.astype(dtype))


def test_bad_npz_is_explained(echo):
    whole = npz(int8=np.arange(100, dtype=np.int8))
    for contents, words in [
        (whole[:-30], "damaged"),
        (whole.replace(bytes(range(20, 30)), bytes(10)), "CRC"),
        (npz(int8=[0.5]), "expected the dtype int8, found float64"),
        (npz(int8=[300]), "300 does not fit"),
        (npz(int8=np.array([None])), "pickled"),
        (npz(int8=[1j]), "type c16"),
    ]:
        assert words in echo("int8", contents, status=1)


@pytest.mark.parametrize(
    ("model", "part"),
    [
        ("versions/7", "versions/7/variables/variables.index"),
        ("versions/7", "versions/7/assets/nested/words.json"),
        ("versions", "versions/7/saved_model.pb"),
        ("versions", "versions/7/variables/variables.data-00000-of-00001"),
        ("linked", "versions/7/variables/variables.index"),
        ("train/model.ckpt", "train/model.ckpt.meta"),
        ("train/model.ckpt.meta", "train/model.ckpt.data-00000-of-00001"),
        ("train", "train/model.ckpt.index"),
        ("train", "train/checkpoint"),
    ],
)
def test_no_output_replaces_a_part_of_the_model(tmp_path, model, part):
    shutil.copytree(DEMO, tmp_path / "versions/7")
    for folder in ("versions/7/assets/nested", "linked", "train"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "linked/saved_model.pb").symlink_to(tmp_path / "versions/7/saved_model.pb")
    (tmp_path / "train/checkpoint").write_text('model_checkpoint_path: "model.ckpt"')
    for name in ("train/model.ckpt.meta", part):
        (tmp_path / name).touch()
    model, part = tmp_path / model, tmp_path / part
    assert "the model" in command("run", model, "--input", "-", "--output", part, status=2)
    assert "the model" in command("inspect", model, "--html", part, status=2)


@pytest.mark.parametrize("text", ['{"n": 1e15}', '[{"n": 1e15}]'], ids=["tensors", "rows"])
def test_an_empty_output_of_endless_rows_is_refused(tmp_path, text):
    with tf.Graph().as_default() as graph:
        tf.zeros([tf1.placeholder("int64", [], name="n"), 0], name="y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    text = text.replace("1e15", str(10**15))
    said = command("run", tmp_path / "graph.pb", "--input", "-", stdin=text, status=1)
    assert "empty lists" in said


def test_a_name_cannot_drive_the_terminal(tmp_path):
    said = command("inspect", tmp_path / "a\x1b[2J\x9b2J\u2028", status=1)
    assert r"a\x1b[2J\xc2\x9b2J\xe2\x80\xa8" in said


def test_a_failure_leaves_files_as_they_were(echo, graph, tmp_path):
    kept = tmp_path / "kept.npz"
    kept.write_text("earlier")
    assert "NUL" in echo("string", r'{"string": "a\u0000"}', "--output", kept, status=1)
    assert "overwrite" in command("run", graph, "--input", kept, "--output", kept, status=2)
    assert "the model" in echo("int8", '{"int8": 1}', "--output", graph, status=2)
    assert "found .xls" in echo("int8", '{"int8": 1}', "--output", tmp_path / "a.xls", status=2)
    assert "cannot be written" in echo("int8", '{"int8": 1}', "--output", tmp_path, status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_link_to_the_output_stays_a_link(echo, tmp_path):
    (tmp_path / "file").write_text("earlier")
    (tmp_path / "link").symlink_to("file")
    echo("int8", '{"int8": 1}', "--output", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_text() == '{"int8":1}\n'


def test_inspect_says_what_the_api_does():
    model = fuseline.load(DEMO)
    report = json.loads(command("inspect", "--json", DEMO))
    assert report["signatures"]["serving_default"]["inputs"] == report["inputs"]
    assert report["inputs"]["words"]["shape"] == [None, None]
    assert report["op_counts"] == model.op_counts()
    assert report["nodes_before"] > report["nodes_after"] == sum(model.op_counts().values())
    assert [fuseline.model.Fusion(**fusion) for fusion in report["fusions"]] == model.fusions
    assert json.loads(command("inspect", DEMO, "--json", "--no-fuse"))["fusions"] == []
    assert "DynamicLSTM" not in command("inspect", "--disable-passes", "ScopeDynamicLSTMPass", DEMO)


def test_inspect_lists_example_features(graph):
    assert "age  dense  float32[1]  default [1.5]" in command("inspect", graph, "--outputs", "age")
    (feature,) = json.loads(command("inspect", graph, "--outputs", "age", "--json"))["features"]
    assert (feature["name"], feature["shape"], feature["default"]) == ("age", [1], [1.5])


def test_exit_status(tmp_path):
    assert re.fullmatch(r"fuseline \d+\.\d+\.\d+\n", command("--version"))
    assert "absent" in command("inspect", tmp_path / "absent", status=1)
    assert "absent" in command("run", DEMO, "--input", tmp_path / "absent", status=1)
    for usage in (
        [],
        ["fuse"],
        ["run", DEMO],
        ["inspect", DEMO, "--threads", "0"],
        ["run", DEMO, "--input", "-", "--timeout", "nan"],
    ):
        assert "--help" in command(*usage, status=2)


@pytest.mark.parametrize("page", ["cli.md", "precision.md", "scoring.md", "state.md"])
def test_the_examples_in_the_docs(tmp_path, page):
    """In what a command is shown to print, "..." stands for any text."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    for example in re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]:
        line, _, shown = example.partition("\n")
        printed = subprocess.run(
            ["sh", "-c", f"exec 2>&1; {line}"],
            cwd=tmp_path,
            env=os.environ | {"PATH": PATH},
            stdout=subprocess.PIPE,
            text=True,
        ).stdout
        assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", ".*"), printed, re.DOTALL), printed
