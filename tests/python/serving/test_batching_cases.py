"""The server can batch each kind of model, and no answer changes."""

import fuseline
import numpy as np
import pytest
import tensorflow as tf
from serving.test_batching import batches, batching_flags, send_together
from whole_models.cases import case_named, case_names

# Its decibels have a floor under the loudest value of the whole batch.
MIXES_ROWS = {"modern_keras3_streaming_mel"}


@pytest.mark.parametrize("name", case_names("wider/modern_*"))
def test_rows_sent_apart_run_as_one_batch(serve, name, tmp_path):
    case = case_named(name)
    model = fuseline.load(case.model, **case.load)
    if model.stateful:
        pytest.skip("each client has state of its own")
    inputs = max(
        (run["inputs"] for run in case.runs if "outputs" in run),
        key=lambda inputs: len(next(iter(inputs.values()))),
    )
    rows = len(next(iter(inputs.values())))
    requests = [{key: array[i : i + 1] for key, array in inputs.items()} for i in range(rows)]
    answers = [model.run(request) for request in requests]
    if any(len({answer[key].shape for answer in answers}) > 1 for key in answers[0]):
        pytest.skip("an output is as long as the longest row, so no two requests may share it")
    (tmp_path / "base").mkdir()
    (tmp_path / "base/1").symlink_to(case.model)
    parameters = f"max_batch_size {{ value: {rows} }} batch_timeout_micros {{ value: 600000000 }}"
    server = serve(model_base_path=tmp_path / "base", **batching_flags(tmp_path, parameters))

    calls = send_together(server, requests, signature=case.signature)
    for answer, call in zip(answers, calls, strict=True):
        for key, alone in answer.items():
            batched = tf.make_ndarray(call.result().outputs[key])
            if alone.dtype.kind == "f":
                np.testing.assert_allclose(batched, alone, rtol=1e-5, atol=1e-6, strict=True)
            else:
                np.testing.assert_array_equal(batched, alone)
    assert batches(server).tolist() == ([0, 0] if name in MIXES_ROWS else [1, rows])
