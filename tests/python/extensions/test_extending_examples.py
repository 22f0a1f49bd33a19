"""The examples of examples/extending."""

import runpy

import fuseline
import numpy as np
import pytest
from commands import ROOT, command
from fuseline import errors
from oracle import assert_same

EXAMPLES = ROOT / "examples/extending"


def test_the_keras_layer(tmp_path, capsys):
    runpy.run_path(EXAMPLES / "keras_layer.py")["main"](tmp_path)
    assert capsys.readouterr().out == "agrees with Keras: True\n"


@pytest.fixture(scope="module")
def liquid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("liquid")
    compare = runpy.run_path(EXAMPLES / "liquid_cell/compare.py")
    model = compare["export_model"](folder / "model", features=3, units=11)
    library = compare["build_kernel"](folder / "libsynapses.so")
    extension = runpy.run_path(EXAMPLES / "liquid_cell/fusion.py")["liquid_extension"](library)
    steps = np.random.default_rng(0).normal(size=(6, 4, 3)).astype("float32")
    steps[:3, 1, 0] = np.nan, np.inf, -1e30
    return folder, extension, {"steps": steps}, model(steps).numpy()


def test_the_liquid_cell_fuses_into_its_kernel(liquid):
    folder, extension, inputs, wanted = liquid
    assert not fuseline.load(folder / "model").fusions
    model = fuseline.load(folder / "model", extensions=extension)
    assert [fusion.op for fusion in model.fusions] == ["Synapses"] * 7
    assert "Sigmoid" not in model.op_counts()
    assert_same(model.run(inputs)["output_0"], wanted)


def test_a_compiled_file_has_a_fusion_only_with_its_extension(liquid):
    folder, extension, inputs, wanted = liquid
    for saved_with in ([], [extension]):
        fuseline.load(folder / "model", extensions=saved_with).save(folder / "model.fuseline")
        for extensions, count in [([], 0), ([extension], 7)]:
            model = fuseline.load(folder / "model.fuseline", extensions=extensions)
            assert len(model.fusions) == count
            assert_same(model.run(inputs)["output_0"], wanted)


def test_a_compiled_file_names_the_kernel_that_it_needs(liquid):
    folder, extension, *_ = liquid
    weights = np.ones((3, 3), "float32")
    mine = fuseline.Extension("mine")
    mine.op("Addons>Mish")(lambda x: extension.call("Synapses", x, *[weights] * 4)[0])
    fuseline.load(EXAMPLES / "mish.pbtxt", extensions=mine).save(folder / "mish.fuseline")
    with pytest.raises(errors.NotFoundError, match="kernel 'Synapses' of the extension 'liquid'"):
        fuseline.load(folder / "mish.fuseline")
    model = fuseline.load(folder / "mish.fuseline", extensions=folder / "libsynapses.so")
    assert_same(model.run({"x:0": weights / 2})["y:0"], weights * 1.5)
    assert_same(extension.call("Synapses", *[weights] * 5)[0].numpy(), weights * 1.5)
    flag = ("--extensions", folder / "libsynapses.so")
    assert "Synapses" in command("inspect", folder / "mish.fuseline", *flag)
