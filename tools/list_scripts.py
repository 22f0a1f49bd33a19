"""Prints src/ops/text/script_runs.inc, by asking TensorFlow and TensorFlow Text about each code.

PYTHONPATH=.venv/text .venv/bin/python tools/list_scripts.py > src/ops/text/script_runs.inc
"""

import textwrap

import numpy as np
import numpy.typing as npt
import tensorflow as tf
from tensorflow_text.python.ops.unicode_script_tokenizer import gen_unicode_script_tokenizer

Codes = npt.NDArray[np.int32]

HEADING = """\
// Written by tools/list_scripts.py. Each run of code points: its first, its script in TensorFlow,
// and its script in TensorFlow Text."""
CODES = np.arange(0x110000, dtype=np.int32)
SPACES = np.array([code for code in range(0x3001) if chr(code).isspace()])


def share_a_script(first: Codes, second: Codes) -> npt.NDArray[np.bool_]:
    """The tokenizer never names a script, but it keeps two characters of one together."""
    values = np.stack([first, second], axis=1).ravel()
    splits = np.arange(0, len(values) + 1, 2)
    tokens = gen_unicode_script_tokenizer.unicode_script_tokenize_with_offsets(values, splits)
    return np.diff(tokens.output_outer_splits) == 1


def scripts_in_text(scripts: Codes) -> Codes:
    """Text has an older Unicode, in which some characters have no script, or another."""
    letters = np.setdiff1d(CODES, SPACES).astype(np.int32)
    names = np.unique(scripts[letters])
    unknown = scripts[-1]
    example_of = {unknown: CODES[-1]}
    for name in np.setdiff1d(names, [unknown]):
        own = letters[scripts[letters] == name]
        old = own[~share_a_script(own, np.full_like(own, CODES[-1]))]
        if len(old):
            example_of[name] = old[len(old) // 2]

    result = scripts.copy()
    expected = np.int32([example_of.get(name, -1) for name in scripts[letters]])
    changed = letters[~share_a_script(letters, expected)]
    for name, example in example_of.items():
        result[changed[share_a_script(changed, np.full_like(changed, example))]] = name
    return result


def main() -> None:
    scripts = tf.strings.unicode_script(CODES).numpy()
    both = np.stack([scripts, scripts_in_text(scripts)], axis=1)
    firsts = np.flatnonzero(np.diff(both, axis=0, prepend=-1).any(axis=1))
    runs = " ".join(f"{{0x{code:X},{both[code, 0]},{both[code, 1]}}}," for code in firsts)
    print(HEADING)
    print(textwrap.fill(runs, 100))


if __name__ == "__main__":
    main()
