"""libfuseline.so as a C program sees it."""

import re
import subprocess
from pathlib import Path

import fuseline
from commands import DEMO, ROOT
from fuseline import sysconfig

LIBRARY = Path(sysconfig.get_lib(), "libfuseline.so")
HEADER = Path(sysconfig.get_include(), "fuseline/c_api.h")


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbols(file, *flags):
    """Each defined symbol, and the letter for its kind."""
    lines = output_of("nm", "--defined-only", *flags, file).splitlines()
    return {name: kind for _, kind, name in (line.split(" ", 2) for line in lines)}


def test_a_strict_c_program_builds_and_runs(tmp_path):
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror"]
    flags = [*strict, *sysconfig.get_compile_flags(), *sysconfig.get_link_flags()]
    output_of("cc", ROOT / "examples/c/tag.c", "-o", tmp_path / "tag", *flags)
    assert output_of(tmp_path / "tag", DEMO) == "Oslo: FROM\nto: -\nRome: TO\n"


def test_it_exports_the_header_and_nothing_of_other_libraries():
    exported = {name.partition("@")[0] for name in symbols(LIBRARY, "--dynamic")}
    declared = set(re.findall(r"\b(fuseline_\w+)\(", HEADER.read_text()))
    in_c = {name for name in exported if not re.match(r"_Z\w{1,3}8fuseline|FUSELINE_", name)}
    assert in_c == declared - {"fuseline_extension_main"}


def test_its_users_hold_no_second_copy_of_its_data():
    def writable_data(file):
        return {
            name
            for name, kind in symbols(file, "--demangle").items()
            if kind in "bBuV" and name.startswith("fuseline::") and "anonymous" not in name
        }

    own = writable_data(LIBRARY)
    assert own
    build = LIBRARY.parent.resolve().parent
    programs = [*build.glob("bin/fuseline"), *build.glob("bin/fuseline-server")]
    for user in (fuseline._core.__file__, build / "lib/libfuseline_command.so", *programs):
        assert not writable_data(user) & own, user
