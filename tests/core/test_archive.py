import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxplore import Archive, Outcome, Proposal
from jaxplore.core.control import take


def batch(values, valid):
    """Discoveries in which every field tells the same number."""
    values, keys = jnp.array(values, jnp.int32), jax.vmap(jax.random.key)(jnp.array(values))
    observation = jnp.broadcast_to(values[:, None, None, None], (len(values), 2, 2, 1))
    outcomes = Outcome(observation.astype(jnp.uint8), {"m": values}, jnp.array(valid), values > 4)
    return Proposal({"p": values}, keys, values, values), outcomes


def filled(hardware, capacity, batches):
    proposal, outcome = take(batches[0], 0)
    archive = Archive.empty(capacity, proposal.keys, proposal.params, outcome, hardware)
    add = jax.jit(lambda archive, batch: archive.add(jnp.int32(7), *batch, hardware)[0])
    for each in batches:
        archive = add(archive, each)
    return jax.device_get(archive)


def test_a_batch_equals_one_by_one_with_duplicates_invalid_rows_and_overflow(hardware):
    whole = batch([3, 3, 9, 5, 1, 8, 6], [True, True, False, True, True, True, True])
    archive = filled(hardware, 4, [whole])
    one_by_one = filled(hardware, 4, [take(whole, slice(i, i + 1)) for i in range(7)])
    chex.assert_trees_all_equal(archive, one_by_one)

    assert archive.count == 4
    fields = archive.params["p"], archive.parent, archive.measures["m"], archive.key[:, 1]
    for field in (*fields, archive.observation[:4, 1, 1, 0]):
        assert field.tolist() == [3, 3, 5, 1]
    assert archive.trainable.tolist() == [False, False, True, False]
    assert not archive.observation[4:].any()


def test_rows_past_the_count_stay_blank(hardware):
    archive = filled(hardware, 5, [batch([9, 8, 7], [False, True, False])])
    assert archive.parent.tolist() == [8, -1, -1, -1, -1]
    assert archive.step.tolist() == [7, 0, 0, 0, 0]
    np.testing.assert_array_equal(archive.filled, [True, False, False, False, False])
