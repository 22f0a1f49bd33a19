"""Loads a .keras file that has a custom layer, by writing that layer again for Fuseline.

python keras_layer.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import fuseline
import keras
import numpy as np


@keras.saving.register_keras_serializable("shop")
class AttentionPooling(keras.layers.Layer):
    """A weighted mean over the steps that are not masked."""

    def __init__(self, temperature: float, **settings: Any) -> None:
        super().__init__(**settings)
        self.temperature = temperature

    def build(self, shape: tuple[int, ...]) -> None:
        self.query = self.add_weight(shape=(shape[-1],))

    def call(self, steps: Any, mask: Any = None) -> Any:
        scores = keras.ops.sum(steps * self.query, axis=-1) / self.temperature
        shares = keras.ops.softmax(keras.ops.where(mask, scores, -1e9))
        return keras.ops.sum(steps * shares[..., None], axis=1)

    def compute_mask(self, steps: Any, mask: Any) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"temperature": self.temperature}


extension = fuseline.Extension("shop")


@extension.layer("shop>AttentionPooling")
def attention_pooling(
    steps: fuseline.Tensor,
    *,
    weights: list[fuseline.Tensor],
    mask: fuseline.Tensor,
    temperature: float,
) -> fuseline.Tensor:
    (query,) = weights
    scores = fuseline.reduce_sum(steps * query, axis=-1) / temperature
    shares = fuseline.nn.softmax(fuseline.where(mask, scores, -1e9))
    return fuseline.reduce_sum(steps * shares[..., None], axis=1)


def main(folder: Path) -> None:
    ids = keras.Input([None], dtype="int32", name="ids")
    pooled = AttentionPooling(0.01)(keras.layers.Embedding(50, 8, mask_zero=True)(ids))
    saved = keras.Model(ids, {"score": keras.layers.Dense(1)(pooled)})
    saved.save(folder / "model.keras")

    model = fuseline.load(folder / "model.keras", extensions=[extension])
    batch = np.int32([[3, 7, 9], [4, 0, 0]])
    agrees = np.allclose(model.run({"ids": batch})["score"], saved(batch)["score"], atol=1e-6)
    print("agrees with Keras:", agrees)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
