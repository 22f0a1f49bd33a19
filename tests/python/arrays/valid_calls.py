"""Reads the fuzzer's list of valid calls, which has every op of the registry."""

import ast
import re
from pathlib import Path

import numpy as np
import tensorflow as tf

CALLS = Path(__file__).parents[2] / "fuzz/ops/calls.txt"
STRING = r'"(?:[^"\\]|\\.)*"'
TENSOR = rf"(\w+)\[([\d,]*)\]\{{((?:{STRING}|[^}}\"])*)\}}"
STATEMENT = re.compile(
    rf"(?P<name>%\w+) = (?P<constant>{TENSOR})"
    rf"|(?P<op>[A-Z]\w+)\((?P<operands>(?:{STRING}|[^()\"])*)\)"
    rf"(?:\s*\{{(?P<attrs>(?:{STRING}|[^{{}}\"])*)\}})?"
)


def _literal(text):
    """Strings become bytes, and the names of dtypes and shapes become strings."""

    def respell(match):
        word = match[0]
        return f"b{word}" if word[0] == '"' else {"true": "1", "false": "0"}.get(word, repr(word))

    return ast.literal_eval(re.sub(rf"{STRING}|shape\[.*?\]|\b[a-z]\w*", respell, text))


def _tensor(text, rng):
    dtype, sizes, elements = re.match(TENSOR, text).groups()
    dtype, shape = tf.as_dtype(dtype), _literal(f"[{sizes}]")
    if elements != "...":
        return np.resize(np.array(_literal(f"[{elements}]"), dtype.as_numpy_dtype), shape)
    values = rng.uniform(-4, 4, shape) if dtype.is_floating else rng.integers(0, 2, shape)
    return values.astype(dtype.as_numpy_dtype)


def valid_calls():
    """Yields (op, operands, attributes) for each call whose operands are all constants."""
    constants = {}
    for found in STATEMENT.finditer(re.sub(r"(?m)^ *#.*", "", CALLS.read_text())):
        rng = np.random.default_rng(list(found[0].encode()))  # A new call changes no other.
        if found["name"]:
            constants[found["name"]] = _tensor(found["constant"], rng)
            continue
        operands = [
            constants.get(each[0]) if each[0][0] == "%" else _tensor(each[0], rng)
            for each in re.finditer(rf"%\w+|{TENSOR}", found["operands"])
        ]
        if all(operand is not None for operand in operands):
            pairs = re.findall(
                rf"(\w+)=({STRING}|\[.*?\](?=, \w+=|,\n|$)|shape\[.*?\]|[^,]*)",
                found["attrs"] or "",
            )
            yield found["op"], operands, {name: _literal(value) for name, value in pairs}
