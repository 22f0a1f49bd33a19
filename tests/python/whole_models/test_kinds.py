"""Each kind of model gives TensorFlow's answers from each of its files, and fuses."""

import fuseline
import pytest
from commands import command
from oracle import assert_same
from whole_models.cases import case_named
from whole_models.kinds import KINDS

pytestmark = pytest.mark.parametrize("name", KINDS)


def files_of(case):
    return [case.model, case.keras_file] if case.keras_file else [case.model]


def assert_answers(model, case):
    for run in case.runs:
        found = model.run(run["inputs"])
        for key, wanted in run["outputs"].items():
            assert_same(found[key], wanted)


@pytest.mark.parametrize("fuse", [False, True], ids=["unfused", "fused"])
def test_it_gets_tensorflows_answers(name, fuse):
    case = case_named(name)
    for path in files_of(case):
        assert_answers(fuseline.load(path, fuse=fuse), case)


def test_it_fuses_and_keeps_no_loop(name):
    for path in files_of(case_named(name)):
        model = fuseline.load(path)
        assert model.fusion_counts().keys() >= KINDS[name].fused, path
        assert "While" not in model.op_counts(), path


@pytest.mark.parametrize("mmap", [False, True], ids=["read", "mapped"])
def test_its_compiled_file_gets_the_same(name, mmap, tmp_path):
    case = case_named(name)
    fuseline.load(files_of(case)[-1]).save(tmp_path / "model.fuseline")
    assert_answers(fuseline.load(tmp_path / "model.fuseline", mmap=mmap), case)


def test_the_command_verifies_it(name):
    said = command("verify", case_named(name).model)
    assert all(key in said for key in case_named(name).runs[0]["outputs"])
