"""Times Fuseline beside its peers on the benchmark models, in one run, as a Markdown table.

A peer's cell is its time as a multiple of Fuseline's. With several threads, Fuseline on one thread
is timed beside them as "serial". With --int8 the engines are the 8-bit ones, each with its error,
and Fuseline's exact answer is timed beside them as "float32".
"""

import argparse
import os
import statistics
import textwrap
from pathlib import Path

from chart import Bar, draw_chart
from engines import ENGINES, INT8_ENGINES, PEER_NAMES, family_of
from workers import measure
from workload import Workloads


def own_time(seconds: dict[str, float]) -> float:
    return seconds.get("fuseline-int8") or seconds["fuseline"]


def ratios_by_family(seconds: dict[str, float]) -> dict[str, float]:
    """A family's time is that of its fastest setting."""
    ratios: dict[str, float] = {}
    for engine in sorted(seconds, key=seconds.__getitem__):
        ratios.setdefault(family_of(engine), seconds[engine] / own_time(seconds))
    return ratios


def ratio_text(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 5 else 2}f}"


def table_cells(
    seconds: dict[str, float],
    errors: dict[str, float],
    multiply_adds: float,
    families: list[str],
    fastest: str | None,
) -> list[str]:
    ours, ratios = own_time(seconds), ratios_by_family(seconds)
    texts = {family: ratio_text(ratio) for family, ratio in ratios.items()}
    if fastest is not None:
        texts[fastest] = f"**{texts[fastest]}**"
    texts["fuseline"] = f"{ours * 1e6:,.0f}"
    for engine in seconds:
        if errors[engine] > 0:
            texts[family_of(engine)] += f" ({errors[engine]:.1%})"
    gigaflops = f"{2 * multiply_adds / ours / 1e9:.1f}" if multiply_adds else ""
    return [texts["fuseline"], gigaflops, *(texts.get(f, "") for f in families)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where build.py wrote")
    parser.add_argument("models", nargs="*", help="default: all")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--peers", help=f"of {','.join(PEER_NAMES)}; default: all")
    parser.add_argument("--int8", action="store_true", help="time the 8-bit engines")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the results in")
    return parser.parse_intermixed_args()


def main() -> None:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    known = INT8_ENGINES if args.int8 else ENGINES
    offered = [family for family in PEER_NAMES if family in map(family_of, known)]
    peers = args.peers.split(",") if args.peers else offered
    families = peers + (["float32"] if args.int8 else ["serial"] * (args.threads > 1))
    engines = [engine for engine in known if family_of(engine) in ("fuseline", *families)]
    headings = ["Fuseline, µs", "GFLOP/s", *(PEER_NAMES.get(f, f) for f in families)]
    print("| workload |", " | ".join(headings), "|\n| --- |", "--: | " * len(headings))

    bars, refusals = [], []
    for model in args.models or sorted(path.parent.name for path in args.folder.glob("*/model")):
        calls = Workloads(args.folder / model).read_calls()
        timings = measure(args.folder / model, engines, args.threads, args.rounds)
        if refusal := timings.refusals.get(engines[0]):
            raise SystemExit(f"{model}: {refusal}")
        refusals += [f"{model}, {engine}: {why}" for engine, why in timings.refusals.items()]
        for workload, seconds in timings.seconds.items():
            name, ratios = f"{model}/{workload}", ratios_by_family(seconds)
            fastest = next((family for family in ratios if family in peers), None)
            multiply_adds = statistics.mean(call.multiply_adds for call in calls[workload])
            cells = table_cells(seconds, timings.errors, multiply_adds, families, fastest)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            if fastest is not None:
                label = f"{ratio_text(ratios[fastest])}x {PEER_NAMES[fastest]}"
                bars.append(Bar(name, ratios[fastest], ratios.get("tensorflow"), label))

    print("\nNot timed:" if refusals else "")
    for refusal in refusals:
        print("-", textwrap.shorten(refusal, 400))
    if args.chart:
        args.chart.write_text(draw_chart(bars))


if __name__ == "__main__":
    main()
