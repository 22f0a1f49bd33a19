"""Prints docs/ops.md from the op registry."""

import textwrap
from collections import defaultdict

from fuseline import _core

INTRODUCTION = """\
# Supported ops

`make docs` writes this page from the op registry. A name in brackets is another spelling of the
op before it. A model that needs any other op is refused at load, with all such ops listed.

The importer itself also handles placeholders, variables with their reads and
[writes](state.md#which-writes-run), calls, control flow v1 and v2, `TensorArray` and table
handles. See [loading](loading.md). What fuses is in [recurrent layers](recurrent.md),
[embeddings](embeddings.md), [attention](attention.md), [features](features.md) and
[architecture](architecture.md#passes).
"""


def page() -> str:
    sections: dict[str, list[str]] = defaultdict(list)
    internal_ops = []
    for family, name, aliases, _, internal in _core.registered_ops():
        others = ", ".join(f"`{alias}`" for alias in aliases)
        if internal:
            internal_ops.append(f"`{name}`")
        else:
            sections[family.capitalize()].append(f"`{name}` ({others})" if others else f"`{name}`")
    sections["Fuseline's own, as `op_counts()` shows them"] = sorted(internal_ops)
    return INTRODUCTION + "".join(
        f"\n## {title}\n\n{textwrap.fill(', '.join(names), 100)}\n"
        for title, names in sections.items()
    )


if __name__ == "__main__":
    print(page(), end="")
