"""Dead, animal or non-animal: the classes of Reinke et al. (2019)."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from jaxplore.core.outcome import unpack
from jaxplore.systems.lenia.convolution import convolve, spectrum_of
from jaxplore.systems.lenia.torus import distance_from_origin

CLASSES = ("dead", "animal", "non_animal")
DEAD = 0
"""The label of a world that ends all 0 or all 1."""
ANIMAL = 1
"""The label of a pattern that ends in one bounded piece."""
NON_ANIMAL = 2
"""The label of any other pattern."""

_ACTIVE = 0.1
_MAIN_SHARE = 0.8
_JUMPS = 6  # each doubles how far a pointer reaches


def classify(
    previous: Shaped[ArrayLike, "height width *channel"],
    final: Shaped[ArrayLike, "height width *channel"],
    radius: Shaped[ArrayLike, ""],
) -> Int[Array, ""]:
    """The class of a rollout, from its last two frames: floats in [0, 1], or uint8 over 255.

    It is `DEAD` if the last frame is all 0 or all 1, and an `ANIMAL` if in both frames one bounded
    segment holds 80% of the activity. Cells of 0.1 or more within `radius` of each other share a
    segment, which is bounded unless it winds round the torus. With several channels, it is dead if
    each is, and a cell's activity is that of its highest channel.
    """
    both = jnp.stack([unpack(final), unpack(previous)]).reshape(2, *jnp.shape(final)[:2], -1)
    dead = jnp.all(jnp.all(both[0] == 0, axis=(0, 1)) | jnp.all(both[0] == 1, axis=(0, 1)))
    frames = both.max(axis=-1)
    disc = 2 * distance_from_origin(*frames.shape[1:]) <= jnp.asarray(radius, jnp.float32)
    reach = spectrum_of(disc.astype(jnp.float32))

    # A loop, so that a frame is segmented only while the answer is open.
    _, animal = lax.while_loop(
        lambda carry: carry[1] & (carry[0] < len(frames)),
        lambda carry: (carry[0] + 1, _holds_animal(frames[carry[0]], reach)),
        (0, ~dead),
    )
    return jnp.select([dead, animal], [DEAD, ANIMAL], NON_ANIMAL).astype(jnp.int32)


def _holds_animal(
    frame: Float[Array, "height width"], reach: Float[Array, "height half"]
) -> Bool[Array, ""]:
    active = frame >= _ACTIVE
    segment, winds = segments(convolve(active.astype(jnp.float32), reach) > 0.5)
    activity = jnp.where(active, frame, 0)
    main = segment == _majority(segment, activity)
    large = active.any() & (activity.sum(where=main) >= _MAIN_SHARE * frame.sum())
    return large & ~jnp.any(winds & main)


def _majority(
    segment: Int[Array, "height width"], weight: Float[Array, "height width"]
) -> Int[Array, ""]:
    """The segment that has over half of the weight, if there is one: it wins a vote on each bit.

    The plain way is to add up each segment, but then a GPU's threads queue for one sum.
    """
    bits = 1 << jnp.arange(segment.size.bit_length(), dtype=jnp.int32)
    votes = jnp.where(segment[None] & bits[:, None, None], weight[None], -weight[None])
    return jnp.sum(bits, where=votes.sum(axis=1).sum(axis=1) > 0, dtype=jnp.int32)


def segments(
    mask: Bool[Array, "height width"],
) -> tuple[Int[Array, "height width"], Bool[Array, "height width"]]:
    """Connected parts of a mask on the torus, by union-find on all cells at once.

    Each cell points to a cell of its segment, and two low bits of the pointer say whether the way
    there crosses the horizontal and the vertical seam an odd number of times. A segment winds if
    two ways to its root disagree. Parity is enough: a loop that does not cross itself never goes
    round an even number of times in both directions.

    Returns:
        Each cell's segment, as the flat index of its first cell, and a mark on at least one cell
        of each segment that winds. A cell outside the mask is a segment of its own.
    """

    def offers(pointer: Array) -> Array:
        """The pointer that each cell would have by way of each of its four neighbours."""
        found = []
        for axis in (0, 1):
            index = lax.broadcasted_iota(jnp.int32, mask.shape, axis)
            for shift, seam in ((1, 0), (-1, mask.shape[axis] - 1)):
                offer = jnp.roll(pointer, shift, axis) ^ jnp.where(index == seam, 1 << axis, 0)
                found.append(jnp.where(mask & jnp.roll(mask, shift, axis), offer, pointer))
        return jnp.stack(found)

    def jump(pointer: Array) -> Array:
        onward = pointer.ravel().at[pointer >> 2].get(mode="promise_in_bounds") ^ (pointer & 3)
        return lax.optimization_barrier(onward)  # fused, each jump would repeat those before it

    def merge(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        """Hook what each cell points at to the lowest offer, then shorten every way.

        The number of jumps is fixed, so that a GPU asks the host only once a round.
        """
        pointer = carry[0]
        best = offers(pointer).min(axis=0)
        target = jnp.where(best >> 2 < pointer >> 2, pointer >> 2, mask.size)
        hooked = pointer.ravel().at[target].min(best ^ (pointer & 3), mode="drop")
        onward = hooked.reshape(mask.shape)
        for _ in range(_JUMPS):
            onward = jump(onward)
        return onward, jnp.any(onward != pointer)

    alone = 4 * jnp.arange(mask.size, dtype=jnp.int32).reshape(mask.shape)
    pointer, _ = lax.while_loop(lambda carry: carry[1], merge, (alone, mask.any()))
    return pointer >> 2, jnp.any(offers(pointer) != pointer[None], axis=0)
