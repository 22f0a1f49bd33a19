"""A version's folder may hold a Keras file."""

from keras_files.by_hand import write_dense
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
