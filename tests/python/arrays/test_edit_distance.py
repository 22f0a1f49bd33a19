"""EditDistance, between the sequences of two sparse tensors."""

import numpy as np
from arrays.single_op import Fed, agrees, check_random_cases, refuses


def sequences(name, indices, values, shape):
    parts = {"indices": np.int64(indices), "values": values, "shape": np.int64(shape)}
    return {f"{name}_{part}": Fed(value) for part, value in parts.items()}


def test_random_sequences():
    def case(r):
        rank, dtype = r.int(2, 3), r.dtype()

        def side(name):
            shape = [*r.ints(1, 3, rank - 1), r.pick(1, 4, 30)]
            indices = np.argwhere(r.rng.random(shape) < r.pick(0, 0.3, 0.9))
            return sequences(name, indices, r.values([len(indices)], dtype), shape)

        return agrees(
            "EditDistance", **side("hypothesis"), **side("truth"), normalize=r.chance(0.5)
        )

    check_random_cases(case, 40)


def test_tensors_that_do_not_fit_are_refused():
    one = np.int32([1])
    truth = sequences("truth", [[0, 0]], one, [2, 2])
    refuses("EditDistance", **sequences("hypothesis", [[2, 0]], one, [2, 2]), **truth)
    refuses("EditDistance", **sequences("hypothesis", [[-1, 0]], one, [2, 2]), **truth)
    refuses("EditDistance", **sequences("hypothesis", [[0]], one, [2]), **truth)
    refuses("EditDistance", **sequences("hypothesis", [[0, 0]], one[:0], [2, 2]), **truth)
