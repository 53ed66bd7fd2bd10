"""One node of the tree: a VAE, and the lateral links that feed it its parent's features."""

from typing import cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxplore.core.control import blank
from jaxplore.spaces.network import Features, Image, Network, Pass, kaiming_uniform

_SMALL = 0.1


def _small(key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
    return _SMALL * kaiming_uniform(key, shape)


def _identity(key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
    return jnp.eye(*shape, dtype=jnp.float32)


class Links(nn.Module):
    """Learned linear maps of a parent's features: dense for a vector, else 1×1 convolutions.

    They have no bias, so the root, whose parent's features are all 0, is a plain VAE. The link of
    the logits starts as the identity: a new child reconstructs about as well as its parent.
    """

    @nn.compact
    def __call__(self, parent: Features) -> Features:
        def link(level: str, features: Array) -> Array:
            start = _identity if level == "logits" else _small
            weights = self.param(level, start, (len(features), len(features)))
            return jnp.tensordot(weights, features, axes=1)

        return Features(*map(link, parent._fields, parent))


def no_parent(network: Network, image: Image) -> Features:
    """The features that the root is fed."""
    result, _ = jax.eval_shape(network.init_with_output, jax.random.key(0), image)
    return blank(result.features)


def init(key: PRNGKeyArray, network: Network, image: Image) -> PyTree:
    """The parameters of a new node."""
    network_key, links_key = jax.random.split(key)
    return {
        "network": network.init(network_key, image),
        "links": Links().init(links_key, no_parent(network, image)),
    }


def run(
    network: Network,
    params: PyTree,
    parent: Features,
    image: Image,
    noise: Float[Array, " latents"] | None = None,
) -> Pass:
    """Pass an image through a node, given what its parent made of the same image."""
    lateral = cast(Features, Links().apply(params["links"], parent))
    return network.run(params["network"], image, noise, lateral)


def inherit(network: Network, parent: PyTree, child: PyTree) -> PyTree:
    """A new node as a child: it copies the first convolutions, and its own logits start faint."""
    own, inherited = child["network"]["params"], parent["network"]["params"]
    changed = {f"down_{layer}": inherited[f"down_{layer}"] for layer in range(network.local_depth)}
    changed["logits"] = jax.tree.map(lambda weights: _SMALL * weights, own["logits"])
    return child | {"network": {"params": own | changed}}
