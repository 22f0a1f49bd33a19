"""The same as test_files for compiled files, also where the damage has valid checksums."""

import random

import fuseline
import pytest
from compiled.layout import Layout, nodes_of
from mutation import trials
from mutation.confined import TrialError
from mutation.extremes import damaged_bytes
from mutation.specimens import EVERY_KIND, seeds_for_each_of
from mutation.test_files import damage_field


def damage_body(body, rng):
    nodes = list(nodes_of(body.root))
    node, other = rng.choice(nodes), rng.choice(nodes)
    change = rng.randrange(6)
    if change == 0:
        node.op = other.op
    elif change == 1 and node.operands:
        operand = rng.choice(node.operands)
        operand.value = rng.randrange(operand.value + 3)
    elif change == 2 and body.constants:
        damage_field(rng.choice(body.constants).tensor, rng)
    else:
        damage_field(rng.choice([body, node, *node.attributes]), rng)


def damage_layout(layout, rng):
    cache = layout.cache()
    place = rng.randrange(8)
    if place < 5:
        graph = rng.choice([layout.graphs()[0], *cache.graphs])
        body = layout.body(graph)
        for _ in range(rng.choice([1, 1, 3])):
            damage_body(body, rng)
        layout.set_body(graph, body)
    elif place == 5:
        damage_field(cache, rng)
        layout.set_cache(cache)
    elif place == 6:
        damage_field(layout.directory, rng)
    else:
        number = rng.randrange(len(layout.blobs))
        layout.blobs[number] = bytes(damaged_bytes(layout.blobs[number], rng))


@pytest.mark.parametrize("name", EVERY_KIND)
def test_hostile_compiled_files(name, saved, confined, tmp_path):
    specimen = saved(EVERY_KIND[name])
    sound, mutant = tmp_path / "sound.fuseline", tmp_path / "mutant.fuseline"
    fuseline.load(specimen.path, **specimen.options).save(sound)
    answers = 0
    seeds = seeds_for_each_of(EVERY_KIND, 800)
    for seed in seeds:
        rng = random.Random(seed)
        layout = Layout.read(sound)
        damage_layout(layout, rng)
        arguments = layout.write(mutant), {"mmap": seed % 2 == 1}, specimen.feeds[0]
        try:
            answers += confined.call(trials.load_and_run, *arguments)
        except TrialError as error:
            pytest.fail(f"seed {seed}: {error}")
    assert answers > len(seeds) / 20
