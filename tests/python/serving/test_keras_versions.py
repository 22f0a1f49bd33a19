"""A version's folder may hold a Keras file."""

import numpy as np
from keras_files.by_hand import layer, write_dense, write_h5
from serving.harness import wait_until


def test_keras_files_are_served_and_swapped(serve, tmp_path):
    def publish(version):
        (tmp_path / "next").mkdir()
        write_dense(tmp_path / "next/model.h5", scale=version)
        (tmp_path / "next").rename(tmp_path / str(version))

    def predict(row):
        return server.rest("/v1/models/default:predict", {"instances": [row]})

    publish(1)
    server = serve(model_base_path=tmp_path, file_system_poll_wait_seconds=0.05)
    assert predict([1, 1]) == (200, {"predictions": [[6, 7, 8]]})
    assert predict([1, 1, 1])[0] == 400
    publish(2)
    wait_until(lambda: predict([1, 1]) == (200, {"predictions": [[12, 14, 16]]}))


def test_other_lengths_and_a_missing_last_axis(serve, tmp_path):
    def predict(rows):
        return server.rest("/v1/models/default:predict", {"instances": rows})

    total = layer("SimpleRNN", "total", units=1, use_bias=False, batch_input_shape=[None, 2, 1])
    (tmp_path / "1").mkdir()
    write_h5(tmp_path / "1/model.h5", [total], {"total": [np.ones((1, 1), "f4")] * 2})
    server = serve(model_base_path=tmp_path)
    for rows in [[[2], [4]]], [[[1], [2], [3]]], [[2, 4]], [[6]], [[[[2]], [[4]]]]:
        assert predict(rows) == (200, {"predictions": [[6]]})
    for rows in [6], [[[1, 2], [1, 2]]], [[[[1, 2]], [[1, 2]]]]:
        assert predict(rows)[0] == 400
