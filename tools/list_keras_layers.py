"""Prints docs/keras-layers.md from the table of layers."""

import textwrap
from collections import defaultdict

from fuseline import _core

INTRODUCTION = """\
# Supported Keras layers

`make docs` writes this page from the table of layers. A [Keras file](keras.md) that needs any other
is refused at load, with all such classes listed. Layers go by their names in Keras 3, and earlier
names such as `Convolution1D` work too. A `keras.ops` name is the class of an operation in a Keras 3
model, and a `tf` name is the function of a `TFOpLambda`.
"""


def page() -> str:
    sections: dict[str, list[str]] = defaultdict(list)
    for family, name in _core.keras_layers():
        sections[family].append(f"`{name}`")
    return INTRODUCTION + "".join(
        f"\n## {title}\n\n{textwrap.fill(', '.join(sorted(names)), 100)}\n"
        for title, names in sections.items()
    )


if __name__ == "__main__":
    print(page(), end="")
