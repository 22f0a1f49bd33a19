"""A model with an op that was written in Python is served from its compiled file."""

import runpy

from serving.harness import ROOT, Server


def test_the_example_of_a_missing_op(tmp_path):
    runpy.run_path(ROOT / "examples/extending/missing_op.py")["main"](tmp_path)
    with Server(model_name="normals", model_base_path=tmp_path / "normals") as server:
        triangle = [[0, 0, 0], [2, 0, 0], [0, 3, 0]]
        reply = server.rest("/v1/models/normals:predict", {"instances": [triangle]})
    assert reply == (200, {"predictions": [[0, 0, 1]]})
