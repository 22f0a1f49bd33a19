"""--precision and --table_precision."""

import fuseline
import numpy as np
from keras_files.by_hand import layer, write_h5


def test_the_server_answers_as_a_load_with_the_same_options(serve, tmp_path):
    table, kernel = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32)
    layers = [
        layer("Embedding", "words", input_dim=64, output_dim=64, batch_input_shape=[None, 2]),
        layer("Dense", "dense", units=64, use_bias=False),
    ]
    (tmp_path / "1").mkdir()
    path = write_h5(tmp_path / "1/model.h5", layers, {"words": [table], "dense": [kernel]})
    rows = [[3, 4], [63, 0]]
    answers = set()
    for options in (
        {},
        {"precision": "int8"},
        {"table_precision": "float16"},
        {"precision": "int8", "table_precision": "exact"},
    ):
        server = serve(model_base_path=tmp_path, **options)
        status, reply = server.rest("/v1/models/default:predict", {"instances": rows})
        (wanted,) = fuseline.load(path, **options).run({"words_input": rows}).values()
        assert status == 200
        np.testing.assert_array_equal(np.float32(reply["predictions"]), wanted)
        answers.add(wanted.tobytes())
    assert len(answers) == 4
