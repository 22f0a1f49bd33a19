"""What a model was loaded from, which is enough to load the same model again."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

from fuseline import _core
from fuseline._extension import Extension, keeping_causes
from fuseline.errors import FailedPreconditionError

_Names = tuple[str, ...]


@dataclass(frozen=True)
class Origin:
    """A call of `load`. Pickles hold these fields by name, so any new one needs a default."""

    path: str  # Empty for a traced function.
    signature: str | None = None
    tags: _Names | None = None
    inputs: _Names | None = None
    outputs: _Names | None = None
    threads: int | None = None
    fuse: bool = True
    disable_passes: _Names = ()
    asset_dirs: _Names = ()
    limits: _Names = ()
    precision: str | None = None
    table_precision: str | None = None
    mmap: bool = False
    extensions: tuple[Extension, ...] = ()
    # Once loaded, `path` is the graph's own file, and these are set.
    real_folder: str = ""  # Where its folder led, as a link such as "current" may move on.
    files: tuple[tuple[str, int, int], ...] = ()  # The path from there, size and checksum of each.
    later_signature: str | None = None  # Of `with_signature`.

    def options(self) -> _core.LoadOptions:
        options = _core.LoadOptions(
            self.signature,
            self.tags,
            self.inputs,
            self.outputs,
            self.threads,
            self.fuse,
            self.disable_passes,
            list(map(os.fsencode, self.asset_dirs)),
            self.limits,
            self.mmap,
        )
        options.set_precisions(self.precision, self.table_precision)
        options.set_extensions([extension._core for extension in self.extensions])
        return options

    def expect_file(self) -> None:
        if not self.path:
            raise TypeError(
                "a traced function's model has no file for another process to load: "
                "save it, and load that"
            )

    def load(self) -> tuple[_core.Model, "Origin"]:
        """The model, and an origin that names just that version of it."""
        with keeping_causes():
            model, read = _core.load(os.fsencode(self.path), self.options())
        graph = Path(os.fsdecode(read[0][0])).absolute()
        folder = graph.parent.resolve()
        files = {
            (os.path.relpath(os.path.realpath(os.fsdecode(path)), folder), size, checksum)
            for path, size, checksum in read
        }
        return model, dataclasses.replace(
            self,
            path=str(graph),
            asset_dirs=tuple(str(Path(path).absolute()) for path in self.asset_dirs),
            real_folder=str(folder),
            files=tuple(sorted(files)),
        )

    def load_again(self) -> _core.Model:
        """Raises FailedPreconditionError if the files now hold another model."""
        pinned = os.path.join(self.real_folder, os.path.basename(self.path))
        path = pinned if os.path.exists(pinned) else self.path
        model, found = dataclasses.replace(self, path=path).load()
        if changed := sorted(set(found.files) - set(self.files)):
            raise FailedPreconditionError(
                f"{os.path.join(found.real_folder, changed[0][0])}: this file has changed since "
                "the model was first loaded; restore it, or load the model anew"
            )
        return model if self.later_signature is None else model.with_signature(self.later_signature)
