"""One change to a graph that fuses must leave the fused and the unfused model in agreement."""

import random
import re

import pytest
from mutation import trials
from mutation.confined import TrialError
from mutation.graph_edits import Mutator, read_only_for_shape
from mutation.specimens import FUSABLE, seeds_for_each_of

# Sparse and ragged tensors whose parts disagree. See "Loaded models" in docs/differences.md.
MALFORMED = re.compile(
    r"only fused .*expected (a row for each|row splits that|(weights|dense_shape) of)"
)


def is_documented(difference, mutant, outputs):
    culprits = re.findall(r"(\S+) \(\w+\): ", difference)
    if "only unfused refuses" not in difference or not culprits:
        return bool(MALFORMED.search(difference))
    dropped = read_only_for_shape(mutant, outputs)
    return any(f"/{culprits[-1]}".endswith(f"/{name}") for name in dropped)


def compare_mutants(confined, specimen, seeds):
    """Overwrites the specimen with each mutant. Yields its ops if it answers, and any fault."""
    message, graph_def = specimen.read()
    mutator = Mutator(graph_def, specimen.options["outputs"])
    for seed in seeds:
        mutant, extra_outputs, change = mutator.draw(random.Random(seed))
        graph_def.CopyFrom(mutant)
        specimen.write(message)
        outputs = specimen.options["outputs"] + extra_outputs
        options = specimen.options | {"outputs": outputs}
        try:
            ops, differences = confined.call(trials.compare, specimen.path, options, specimen.feeds)
        except TrialError as error:
            ops, differences = None, [str(error)]
        faults = (text for text in differences if not is_documented(text, mutant, outputs))
        yield ops, next((f"seed {seed}: {change}: {text}" for text in faults), None)


@pytest.mark.parametrize("name", FUSABLE)
def test_fused_and_unfused_mutants_agree(name, saved, confined, tmp_path):
    fused_op, save = FUSABLE[name]
    seeds = seeds_for_each_of(FUSABLE, 1300)
    results = list(compare_mutants(confined, saved(save).copied_to(tmp_path / name), seeds))
    faults = [fault for _, fault in results if fault]
    assert not faults, "\n".join(faults)
    answered = [ops for ops, _ in results if ops]
    assert len(answered) > len(seeds) / 4
    assert sum(fused_op in ops for ops in answered) > len(seeds) / 10
