"""Builds a wheel that holds the libraries that it needs, with their notices. See `make wheel`."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build-wheel"  # As in pyproject.toml.

# These headers belong to the platform that the wheel runs on, and are not bundled.
PLATFORM_SOURCES = re.compile(r"glibc|linux|libxcrypt|gcc-\d+|llvm-toolchain-\d+|python3\.\d+")
# Its licence asks for no notice with compiled code, and Debian's lists 2 MB of source files.
BOOST_SOURCE = re.compile(r"boost[\d.]+")


def output_of(*command: str | Path) -> str:
    # auditwheel looks for patchelf on the path, and pip put it beside this Python.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(command, env={**os.environ, "PATH": path}, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def run_module(*arguments: str | Path) -> None:
    output_of(sys.executable, "-m", *arguments)


def only(paths: Iterable[Path]) -> Path:
    (path,) = paths
    return path


def included_headers() -> set[Path]:
    """Every header that was compiled in: header-only libraries leave no other trace."""
    lines = set(output_of("ninja", "-C", BUILD, "-t", "deps").splitlines())
    return {(BUILD / line.strip()).resolve() for line in lines if line.startswith(" ")}


def debian_notices(patterns: Iterable[str]) -> dict[str, Path]:
    """The copyright files of the packages that own these paths, by source package."""
    owners = output_of("dpkg-query", "--search", *patterns).splitlines()
    packages = {re.split(", |: ", line)[0] for line in owners if not line.startswith("diversion")}
    names = output_of("dpkg-query", "--show", "-f", "${source:Package} ${Package}\n", *packages)
    return {
        source: Path("/usr/share/doc", package, "copyright")
        for source, package in sorted(map(str.split, names.splitlines()))
    }


def notices(libraries: Iterable[Path]) -> dict[str, str]:
    """The text of each notice by its file name, for the bundled libraries and the headers."""
    nanobind = metadata.distribution("nanobind")
    nanobind_folder = Path(str(nanobind.locate_file("nanobind"))).resolve()
    known = [ROOT, nanobind_folder, Path(sysconfig.get_path("include")).resolve()]
    headers = [path for path in included_headers() if not any(map(path.is_relative_to, known))]
    files = debian_notices(map(str, headers))
    files = {
        name: file
        for name, file in files.items()
        if not PLATFORM_SOURCES.fullmatch(name) and not BOOST_SOURCE.fullmatch(name)
    }
    # auditwheel puts a hash into each library's name.
    files |= debian_notices("*/" + re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in libraries)

    texts = {name: file.read_text() for name, file in files.items()}
    texts["nanobind"] = nanobind.read_text("licenses/LICENSE") or sys.exit("nanobind has no notice")
    robin_map = (nanobind_folder / "ext/robin_map/include/tsl/robin_map.h").read_text()
    texts["robin-map"] = robin_map[: robin_map.index("*/") + 3]
    # Debian's notices point to the common licences instead of quoting them.
    for licence in Path("/usr/share/common-licenses").iterdir():
        cited = re.compile(rf"common-licenses/{re.escape(licence.name)}(?![\w-]|\.\d)")
        if any(map(cited.search, texts.values())):
            texts[f"common-licenses/{licence.name}"] = licence.read_text()
    return texts


def add_notices(contents: Path) -> None:
    licences = only(contents.glob("*.dist-info")) / "licenses"
    for name, text in notices(contents.glob("fuseline.libs/*")).items():
        (licences / name).parent.mkdir(parents=True, exist_ok=True)
        (licences / name).write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    folder = parser.parse_args().folder
    if not shutil.which("dpkg-query"):
        sys.exit("The notices come from Debian's packages. On other systems, use `pip install .`")

    with tempfile.TemporaryDirectory() as scratch:
        plain, bundled, unpacked = (Path(scratch, step) for step in ("plain", "bundled", "open"))
        print("Compiling", flush=True)
        run_module("pip", "wheel", "--no-build-isolation", "--no-deps", "-w", plain, ROOT)
        print("Bundling libraries and notices", flush=True)
        run_module("auditwheel", "repair", "-z", "0", "-w", bundled, only(plain.iterdir()))
        run_module("wheel", "unpack", "-d", unpacked, only(bundled.iterdir()))
        add_notices(only(unpacked.iterdir()))
        folder.mkdir(parents=True, exist_ok=True)
        run_module("wheel", "pack", "-d", folder, only(unpacked.iterdir()))
        print(folder / only(bundled.iterdir()).name)


if __name__ == "__main__":
    main()
