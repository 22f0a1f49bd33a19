"""An embedding table in a quarter of the memory, which `embedding_lookup_sparse` takes as it is."""

import fuseline as tf
import numpy as np


class QuantizedTable(tf.experimental.ExtensionType):
    """Row i stands for codes[i] * scales[i]."""

    codes: tf.Tensor  # int8 [rows, width]
    scales: tf.Tensor  # float32 [rows, 1]

    @classmethod
    def of(cls, table: tf.Tensor) -> "QuantizedTable":
        scales = tf.reduce_max(tf.abs(table), axis=1, keepdims=True) / 127
        return cls(tf.cast(tf.round(tf.math.divide_no_nan(table, scales)), tf.int8), scales)

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(self.codes, ids), tf.float32) * tf.gather(self.scales, ids)


@tf.experimental.dispatch_for_api(tf.nn.embedding_lookup_sparse)
def quantized_lookup(
    params: QuantizedTable,
    sp_ids,
    sp_weights,
    combiner=None,
    max_norm=None,
    allow_fast_lookup=False,
) -> tf.Tensor:
    """Expands only the rows that are asked for, and pools them as a small float table."""
    positions = sp_ids.with_values(tf.range(tf.size(sp_ids.values)))
    rows = params.rows(sp_ids.values)
    return tf.nn.embedding_lookup_sparse(rows, positions, sp_weights, combiner, max_norm)


ANY_TABLE = QuantizedTable.Spec(tf.TensorSpec([None, 16], tf.int8), tf.TensorSpec([None, 1]))


@tf.function(input_signature=[ANY_TABLE, tf.RaggedTensorSpec([None, None], tf.int32)])
def mean_embedding(table: QuantizedTable, ids: tf.RaggedTensor) -> tf.Tensor:
    return tf.nn.embedding_lookup_sparse(table, ids, None, "mean")


def main() -> None:
    table = tf.constant(np.random.default_rng(0).uniform(-1, 1, (1000, 16)), tf.float32)
    small = QuantizedTable.of(table)
    baskets = tf.ragged.constant([[3, 141, 592], [65], [358, 979]])

    exact = tf.nn.embedding_lookup_sparse(table, baskets, None, "mean")
    close = mean_embedding(small, baskets)
    error = float(tf.reduce_max(tf.abs(close - exact)))
    print("within 1% of the float table:", "yes" if error < 0.01 else "no")


if __name__ == "__main__":
    main()
