"""A version's folder may hold a compiled file."""

from pathlib import Path

import fuseline
import numpy as np
import pytest
from keras_files.by_hand import layer, write_h5
from serving.harness import wait_until


@pytest.mark.parametrize("flags", [{}, {"mmap": True}], ids=["read", "mapped"])
def test_compiled_files_are_served_and_swapped(serve, digest_model, tmp_path, flags):
    def publish(version, model):
        (tmp_path / str(version)).mkdir()
        model.save(tmp_path / f"{version}/model.fuseline")

    def predict(rows, **more):
        return server.rest("/v1/models/default:predict", {"instances": rows} | more)

    total = layer("SimpleRNN", "total", units=1, use_bias=False, batch_input_shape=[None, 2, 1])
    write_h5(tmp_path / "total.h5", [total], {"total": [np.ones((1, 1), "f4")] * 2})
    publish(1, fuseline.load(tmp_path / "total.h5"))
    server = serve(model_base_path=tmp_path, file_system_poll_wait_seconds=0.05, **flags)
    for rows in [[[2], [4]]], [[[1], [2], [3]]]:  # Also of another shape than it declares.
        assert predict(rows) == (200, {"predictions": [[6]]})
    assert ("model.fuseline" in Path(f"/proc/{server.process.pid}/maps").read_text()) == bool(flags)

    # A request that names no signature gets the file's default.
    publish(2, fuseline.load(digest_model, signature="peek"))
    wait_until(lambda: predict([5]) == (200, {"predictions": [1]}))
    assert predict([5], signature_name="serving_default")[0] == 400  # It needs a session.
