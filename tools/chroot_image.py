"""Builds and runs the Dockerfile without a container engine, for `make test-container`.

It knows only the instructions that our Dockerfile uses, and needs root on Debian 12. Each step is
a layer of an overlay, and is kept for the next build. All mounts are made in a child's private
namespace, so this process sees none, and cannot delete through one.
"""

import argparse
import dataclasses
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BASE_IMAGE = "debian:12-slim"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
UNSHARE = ["unshare", "--mount", "--propagation=private", "--pid", "--fork", "--kill-child"]


@dataclasses.dataclass
class Stage:
    layers: list[str]  # Folders, lowest first.
    env: dict[str, str] = dataclasses.field(default_factory=lambda: {"PATH": PATH})
    workdir: str = "/"
    user: str = "0:0"
    ports: list[int] = dataclasses.field(default_factory=list)
    entrypoint: list[str] = dataclasses.field(default_factory=list)


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def instructions() -> Iterator[list[str]]:
    text = re.sub(r"(?m)^\s*#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", "")
    return (line.split(maxsplit=1) for line in text.splitlines() if line)


def copy_afresh(source: Path, paths: list[str], target: str) -> None:
    shutil.rmtree(target, ignore_errors=True)
    os.mkdir(target)
    subprocess.run(
        ["cp", "-a", "--parents", *paths, Path(target).resolve()], cwd=source, check=True
    )


def copy_context() -> None:
    """Copies what .dockerignore lets through to `context`."""
    everything, *kept = re.findall(r"(?m)^[^#\n].*", (ROOT / ".dockerignore").read_text())
    if everything != "*" or not all(re.fullmatch(r"![\w./-]+", line) for line in kept):
        sys.exit(".dockerignore: expected *, and then only lines of the form !PATH")
    copy_afresh(ROOT, [line[1:] for line in kept], "context")


def digest_of_files(folder: str, sources: list[str]) -> str:
    tar = ["tar", "--create", "--sort=name", "--mtime=@0", "--directory", folder, *sources]
    return hashlib.sha256(subprocess.check_output(tar)).hexdigest()


def base_layer() -> str:
    """What the base image holds, from this machine's apt sources."""
    if not Path("layers/base").exists():
        line = "deb $(REPO_URI) $(RELEASE) main"
        targets = output_of("apt-get", "indextargets", "--format", line, "Origin: Debian")
        Path("apt.conf").write_text(output_of("apt-config", "dump", "Acquire") + "\n")
        slim = ["path-exclude=/usr/share/doc/*", "path-include=/usr/share/doc/*/copyright"]
        slim += ["force-unsafe-io"]
        slim += [f"path-exclude=/usr/share/{name}/*" for name in ("info", "locale", "man")]
        options = ["--variant=minbase", "--aptopt=apt.conf", *(f"--dpkgopt={x}" for x in slim)]
        shutil.rmtree("draft", ignore_errors=True)
        sources = sorted(set(targets.splitlines()))
        subprocess.run(
            [*UNSHARE, "mmdebstrap", *options, "bookworm", "draft", *sources], check=True
        )
        Path("draft").rename("layers/base")
    return "layers/base"


def prepare_compiler_cache() -> None:
    """A layer over each step, and no part of the image, to let it use this machine's ccache.

    The root may have a later patch of the C library, with whose headers every file would miss.
    """
    files = output_of("dpkg-query", "--listfiles", "libc6-dev").splitlines()
    copy_afresh(Path("/"), [name[1:] for name in files if name.endswith(".h")], "for-ccache")
    os.mkdir("for-ccache/ccache")


def mount_layers(layers: list[str], target: str, options: str = "ro") -> list[str]:
    lower = ":".join(reversed(layers))
    return ["mount", "-t", "overlay", "-o", f"lowerdir={lower},{options}", "overlay", target]


def enter(stage: Stage, command: list[str], env: dict[str, str]) -> list[list[str]]:
    """The steps that make `command` process 1, in the stage that is mounted at `root`."""
    variables = [f"{name}={value}" for name, value in (env | stage.env).items()]
    chroot = ["chroot", f"--userspec={stage.user}", "--groups=", "root"]
    return [
        ["mount", "-t", "proc", "proc", "root/proc"],
        ["mount", "--rbind", "/dev", "root/dev"],
        ["exec", *chroot, "env", "-i", f"--chdir={stage.workdir}", *variables, *command],
    ]


def in_namespace(steps: list[list[str]]) -> list[str]:
    return [*UNSHARE, "sh", "-ec", "\n".join(map(shlex.join, [["umask", "022"], *steps]))]


def add_layer(stage: Stage, steps: list[list[str]], inputs: object) -> None:
    """Keeps what the steps write under `root`, unless a layer with the same inputs is there."""
    layer = f"layers/{hashlib.sha256(repr((stage, inputs)).encode()).hexdigest()[:12]}"
    if not Path(layer).exists():
        for scratch in ("draft", "work"):
            shutil.rmtree(scratch, ignore_errors=True)
            Path(scratch).mkdir()
        mount = mount_layers([*stage.layers, "for-ccache"], "root", "upperdir=draft,workdir=work")
        subprocess.run(in_namespace([mount, *steps]), check=True)
        Path("draft").rename(layer)
    stage.layers.append(layer)


def add_run(stage: Stage, command: str, arguments: dict[str, str]) -> None:
    cache = output_of("ccache", "--get-config", "cache_dir")
    Path(cache).mkdir(parents=True, exist_ok=True)
    # The locale is part of the cache's keys.
    env = {name: value for name, value in os.environ.items() if name.startswith(("LANG", "LC_"))}
    env |= {
        "CCACHE_DIR": "/ccache",
        "CCACHE_MAXSIZE": output_of("ccache", "--get-config", "max_size"),
    }
    steps = [
        ["mount", "--bind", cache, "root/ccache"],
        *enter(stage, ["/bin/sh", "-c", command], env | arguments),
    ]
    add_layer(stage, steps, (command, arguments))


def add_copy(stage: Stage, words: list[str], stages: dict[str, Stage]) -> None:
    *sources, target = words
    if sources[0].startswith("--from="):
        other = stages[sources.pop(0).removeprefix("--from=")]
        folder, steps, inputs = "other", [mount_layers(other.layers, "other")], other.layers[-1]
    else:
        folder, steps, inputs = "context", [], digest_of_files("context", sources)
    if not target.endswith(("/", ".")):
        sys.exit(f"COPY: expected a folder that ends in /, but found {target}")
    into = f"root{Path(stage.workdir, target)}"
    # Of a folder, COPY takes the contents.
    paths = [f"{folder}/{source}{'.' if source.endswith('/') else ''}" for source in sources]
    steps += [["mkdir", "-p", into], ["cp", "-dR", "--preserve=mode", *paths, into]]
    add_layer(stage, steps, (words, inputs))


def build(given: dict[str, str]) -> None:
    for folder in ("layers", "root", "other"):
        Path(folder).mkdir(parents=True, exist_ok=True)
    Path("image.json").unlink(missing_ok=True)
    prepare_compiler_cache()
    copy_context()
    stages: dict[str, Stage] = {}
    for keyword, text in instructions():
        print(keyword, " ".join(text.split()), flush=True)
        match keyword, text.split():
            case "FROM", [image, *name] if image == BASE_IMAGE:
                stage = stages[name[-1] if name else ""] = Stage([base_layer()])
                arguments: dict[str, str] = {}
            case "ARG", [argument]:
                name, _, default = argument.partition("=")
                arguments[name] = given.get(name, default)
            case "ENV", pairs:
                stage.env |= dict(pair.split("=", 1) for pair in pairs)
            case "WORKDIR", [folder]:
                stage.workdir = folder
                add_layer(stage, [["mkdir", "-p", f"root{folder}"]], folder)
            case "COPY", words:
                add_copy(stage, words, stages)
            case "RUN", _:
                add_run(stage, text, arguments)
            case "USER", [user]:
                stage.user = user
            case "EXPOSE", ports:
                stage.ports += map(int, ports)
            case "ENTRYPOINT", _:
                stage.entrypoint = json.loads(text)
            case _:
                sys.exit("That instruction is not one that this tool knows.")
    Path("image.json").write_text(json.dumps(dataclasses.asdict(stage)))
    used = {Path(layer) for each in stages.values() for layer in each.layers}
    for stale in set(Path("layers").iterdir()) - used:
        shutil.rmtree(stale)


def run(env: dict[str, str], models: Path | None, entrypoint: str | None, rest: list[str]) -> None:
    """The root and the models are read-only. The network is the caller's."""
    image = Stage(**json.loads(Path("image.json").read_text()))
    image.env |= env
    steps = [mount_layers(image.layers, "root")]
    if models:
        steps.append(["mount", "--bind", "-o", "ro", str(models), "root/models"])
    command = [entrypoint] if entrypoint else image.entrypoint
    os.execvp(UNSHARE[0], in_namespace(steps + enter(image, command + rest, {})))


def main() -> None:
    def pair(text: str) -> list[str]:
        return text.split("=", 1)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the image is kept")
    commands = parser.add_subparsers(dest="command", required=True)
    builder, runner = commands.add_parser("build"), commands.add_parser("run")
    builder.add_argument("--build-arg", type=pair, action="append", default=[])
    runner.add_argument("--env", type=pair, action="append", default=[])
    runner.add_argument("--models", type=lambda path: Path(path).resolve(), help="for /models")
    runner.add_argument("--entrypoint")
    runner.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("This needs root, to mount and to chroot.")
    os.umask(0o022)
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    if options.command == "build":
        build(dict(options.build_arg))
    else:
        run(dict(options.env), options.models, options.entrypoint, options.arguments)


if __name__ == "__main__":
    main()
