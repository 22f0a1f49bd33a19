"""Gives a model an op that Fuseline lacks, and compiles it for a server that has no Python.

python missing_op.py FOLDER
fuseline-server --model_name=normals --model_base_path=FOLDER/normals --rest_api_port=8501
"""

import sys
from pathlib import Path

import fuseline
import tensorflow as tf

extension = fuseline.Extension("geometry")


@extension.op("Cross")
def cross(a: fuseline.Tensor, b: fuseline.Tensor) -> fuseline.Tensor:
    a0, a1, a2 = fuseline.unstack(a, axis=-1)
    b0, b1, b2 = fuseline.unstack(b, axis=-1)
    return fuseline.stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], axis=-1)


@tf.function(input_signature=[tf.TensorSpec([None, 3, 3], name="triangles")])
def normals(triangles: tf.Tensor) -> tf.Tensor:
    a, b, c = tf.unstack(triangles, axis=1)
    return tf.math.l2_normalize(tf.linalg.cross(b - a, c - a), axis=1)


def main(folder: Path) -> None:
    tf.saved_model.save(tf.Module(), str(folder / "saved"), normals)
    model = fuseline.load(folder / "saved", extensions=[extension])
    version = folder / "normals" / "1"
    version.mkdir(parents=True, exist_ok=True)
    model.save(version / "model.fuseline")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
