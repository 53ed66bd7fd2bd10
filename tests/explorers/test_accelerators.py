"""The paths for accelerators and for many devices, forced on a CPU."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import jaxplore as jx
from jaxplore.core.examples import Examples
from jaxplore.core.hardware import Hardware
from jaxplore.core.space import Encoding
from tests.toys import (
    SIZES,
    Blobs,
    float_scatter_adds,
    slow,
    small_autoencoder,
    small_holmes,
    small_imgep,
    small_search,
)

LENIA = jx.Lenia(size=32, frames=6)
BFLOAT16 = jx.Training(stage_steps=4, minibatch=8, precision="bfloat16")
WIDE = {
    "holmes": small_imgep(
        LENIA, small_holmes(boundary="2-means", training=BFLOAT16), path="accelerator"
    ),
    "taxons": small_search(
        jx.Maze(),
        small_autoencoder(batch_norm=True, precision="bfloat16"),
        criterion="either",
        path="accelerator",
    ),
}


def lowered(explorer, platform="cuda"):
    key = jax.random.key(0)
    traced = jax.jit(explorer.step).trace(key, jax.eval_shape(explorer.init, key))
    return traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.parametrize("platform", ["cuda", slow("tpu")])
@pytest.mark.parametrize("name", WIDE)
def test_a_whole_step_lowers_for_an_accelerator_with_no_call_to_the_host(name, platform, mesh):
    text = lowered(dataclasses.replace(WIDE[name], mesh=mesh), platform)
    assert "callback" not in text
    assert float_scatter_adds(text) == 0
    assert "@jaxplore" not in text  # which is how the C kernel would be called
    assert re.search(r"stablehlo.convolution.*bf16", text)
    if name == "holmes":
        by_matrix = re.search(r"dot_general.*HIGHEST.*, tensor<32x32xf32>\)", text)
        assert bool(by_matrix) == (platform == "tpu")


@pytest.mark.parametrize("name", WIDE)
def test_a_gpus_convolutions_have_no_dilation_no_groups_and_one_size_of_batch(name):
    space = WIDE[name].space
    # The minibatch is larger than the batch of 10 rollouts, as in both papers.
    if name == "holmes":
        space = dataclasses.replace(space, training=jx.Training(stage_steps=4, minibatch=12))
    else:
        space = dataclasses.replace(space, minibatch=12)
    text = lowered(dataclasses.replace(WIDE[name], space=space))
    lines = "\n".join(re.findall(r"stablehlo.convolution.*", text))
    assert set(re.findall(r"(?:stride|dilate) = \[(.*?)\]", lines)) == {"1, 1"}
    assert set(re.findall(r"group_count = (\d+)", lines)) == {"1"}
    assert set(re.findall(r": \(tensor<(\d+)x", lines)) == {"12"}


@pytest.mark.whole
def test_leaves_that_train_together_do_so_by_matrix_products():
    training = jx.Training(minibatch=8, precision="bfloat16")
    space = small_holmes(boundary="2-means", training=training)
    text = lowered(dataclasses.replace(WIDE["holmes"], space=space))
    assert re.search(r"dot_general.*tensor<4x.*bf16", text)
    assert not re.search(r"stablehlo.convolution.*bf16", text)


@pytest.mark.parametrize("space", [jx.VAE, jx.Autoencoder])
def test_a_chunk_of_a_wide_network_fits_in_the_memory_that_it_is_given(space):
    """The observation is small, so its size alone would allow the whole minibatch at once."""
    sizes = {"input_size": 256, "channels": 128}
    explorer = jx.IMGEP(Blobs(), space(**sizes), path="accelerator")
    hardware, key = explorer.hardware, jax.random.key(0)
    assert hardware.chunk < 128
    state = jax.eval_shape(explorer.init, key)
    rows = jax.eval_shape(lambda archive: archive.outcomes(jnp.arange(50), hardware), state.archive)
    encode = jax.jit(explorer._encode).lower(key, state.space, None, rows).compile()
    assert encode.memory_analysis().temp_size_in_bytes < 2**34 / 4


def test_an_accelerators_chunk_follows_its_memory(monkeypatch):
    def chunk(megabytes_each, gigabytes):
        device = type("Device", (), {"memory_stats": lambda: {"bytes_limit": gigabytes * 10**9}})
        monkeypatch.setattr(jax, "local_devices", lambda: [device])
        return Hardware(path="accelerator", working_bytes=megabytes_each * 10**6).chunk

    assert [chunk(16, 64), chunk(16, 8), chunk(1000, 64), chunk(1000, 1)] == [512, 64, 16, 1]
    assert chunk(1, 64) == 4096


def test_rollouts_that_need_far_more_than_their_observations_fit_in_a_quarter_of_the_memory():
    """All 500 at once would need 34 GB, for the distances between each world's particles."""
    search = jx.RandomSearch(jx.ParticleLenia(particles=4096), batch_size=500, path="accelerator")
    key = jax.random.key(0)
    step = jax.jit(search.step).lower(key, jax.eval_shape(search.init, key)).compile()
    assert 2**34 / 16 < step.memory_analysis().temp_size_in_bytes < 2**34 / 4


@pytest.fixture(scope="module")
def examples():
    def observe(key):
        return Blobs.spec.pack(Blobs().rollout(key, Blobs().sample(key)).observation)

    stored = jax.jit(jax.vmap(observe))(jax.random.split(jax.random.key(0), 24))
    return Examples((stored,), (24,), jnp.ones(24, bool), jnp.ones(24, bool))


def one_step(space, examples, hardware):
    """The program that trains for one step, and Adam's mean after it: a tenth of the gradient."""

    def learn(stored):
        key, given = jax.random.key(0), examples._replace(stores=(stored,))
        state, _ = space.learn(
            key, space.init(key, Blobs.spec), Blobs.spec, given, Encoding(*3 * [None]), hardware
        )
        return state.learner

    compiled = jax.jit(learn).lower(examples.stores[0]).compile()
    learner = jax.device_get(compiled(examples.stores[0]))
    assert all(leaf.dtype != jnp.bfloat16 for leaf in jax.tree.leaves(learner))
    (adam,) = jax.tree.leaves(learner.optimiser, is_leaf=lambda part: hasattr(part, "mu"))
    return compiled, np.asarray(ravel_pytree(adam.mu)[0]), learner.statistics


@pytest.mark.parametrize("kind", ["vae", "autoencoder"])
def test_a_gradient_in_bfloat16_is_close_to_that_in_float32(kind, examples):
    def gradient(precision):
        settings = {"stage_steps": 1, "minibatch": 8, "precision": precision}
        space = small_autoencoder(**settings)
        if kind == "vae":
            space = jx.VAE(**SIZES | {"training": jx.Training(**settings)})
        return one_step(space, examples, Hardware(path="accelerator"))[1]

    rough, exact = gradient("bfloat16"), gradient("float32")
    assert 1e-4 < np.linalg.norm(rough - exact) / np.linalg.norm(exact) < 0.1


@pytest.mark.whole
def test_a_minibatch_under_batch_norm_is_shared_out_and_trains_as_on_one_device(examples, mesh):
    space = small_autoencoder(batch_norm=True, stage_steps=1, minibatch=64)
    alone, shared = (one_step(space, examples, Hardware(on)) for on in (None, mesh))
    chex.assert_trees_all_close(shared[1:], alone[1:], rtol=1e-3, atol=1e-6)
    assert shared[0].cost_analysis()["flops"] < 0.6 * alone[0].cost_analysis()["flops"]


@pytest.mark.slow
def test_on_eight_devices_the_first_stage_and_its_training_equal_one_devices():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "8", "JAX_PLATFORMS": "cpu", "XLA_FLAGS": ""}
    command = sys.executable, "-m", "tests.explorers.eight_devices"
    subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, check=True)


def test_the_wide_path_asks_for_the_same_as_the_cpu_path(random):
    """The archive is longer than a CPU's chunk of neighbours, and its codes lie in three leaves."""
    space = small_holmes(boundary="2-means")
    narrow = small_imgep(Blobs(), space, budget=700, random_rollouts=0, path="cpu")
    state = jax.jit(narrow.init)(jax.random.key(0))
    code, leaf = random.normal(size=(700, 3)), random.integers(2, 5, 700)
    state = state._replace(
        archive=state.archive._replace(count=jnp.int32(650)),
        space=state.space._replace(
            first_child=jnp.array([1, 3, -1, -1, -1, -1, -1], "i4"), size=jnp.int32(5)
        ),
        encodings=state.encodings._replace(code=jnp.array(code, "f4"), leaf=jnp.array(leaf, "i4")),
    )
    wide = dataclasses.replace(narrow, path="accelerator")
    parents = [jax.jit(each.ask)(jax.random.key(1), state).parents for each in (narrow, wide)]
    np.testing.assert_array_equal(*parents)
    assert len(set(parents[0].tolist())) > 5
