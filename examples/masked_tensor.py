"""A tensor with missing elements, which the ordinary functions learn to handle."""

import fuseline as tf


class Masked(tf.experimental.ExtensionType):
    """Only the values at which `present` holds mean anything."""

    values: tf.Tensor
    present: tf.Tensor

    def __validate__(self) -> None:
        self.values.shape.assert_is_compatible_with(self.present.shape)

    def filled(self, value: float) -> tf.Tensor:
        return tf.where(self.present, self.values, value)


def as_masked(x: Masked | tf.Tensor | float) -> Masked:
    return x if isinstance(x, Masked) else Masked(x, tf.ones_like(x, tf.bool))


@tf.experimental.dispatch_for_unary_elementwise_apis(Masked)
def masked_unary(api, x: Masked) -> Masked:
    return Masked(api(x.values), x.present)


Operand = Masked | tf.Tensor | float


@tf.experimental.dispatch_for_binary_elementwise_apis(Operand, Operand)
def masked_binary(api, x: Operand, y: Operand) -> Masked:
    x, y = as_masked(x), as_masked(y)
    return Masked(api(x.values, y.values), x.present & y.present)


@tf.experimental.dispatch_for_api(tf.concat)
def masked_concat(values: list[Masked | tf.Tensor], axis) -> Masked:
    parts = [as_masked(value) for value in values]
    return Masked(
        tf.concat([part.values for part in parts], axis),
        tf.concat([part.present for part in parts], axis),
    )


@tf.experimental.dispatch_for_api(tf.reduce_mean)
def masked_mean(input_tensor: Masked, axis=None, keepdims=False) -> tf.Tensor:
    counts = tf.cast(input_tensor.present, input_tensor.values.dtype)
    total = tf.reduce_sum(input_tensor.filled(0), axis, keepdims)
    return total / tf.reduce_sum(counts, axis, keepdims)


@tf.function
def warmth_of(readings: Masked, latest: tf.Tensor) -> Masked:
    """The targets above run once, while this is traced. Its calls run the ops that they made."""
    return tf.nn.relu(tf.subtract(tf.concat([readings, latest], axis=1), 20.0))


def main() -> None:
    # Two thermometers over three hours. Each failed once, and then wrote nonsense.
    readings = Masked(
        [[21.0, 999.0, 23.0], [-999.0, 18.0, 24.0]], [[True, False, True], [False, True, True]]
    )
    warmth = warmth_of(readings, tf.constant([[22.0], [22.0]]))
    print("degrees above 20:", warmth.filled(-1).numpy().tolist())
    print("mean warmth:", tf.reduce_mean(warmth, axis=1).numpy().tolist())


if __name__ == "__main__":
    main()
