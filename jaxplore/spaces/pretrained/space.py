"""The goal space of a pretrained encoder, as in ASAL (Kumar et al. 2024, arXiv 2412.17799)."""

import contextlib
import dataclasses
import functools
import os
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxplore.core.outcome import Outcome, Spec, unpack
from jaxplore.core.settings import JaxploreError, Validated, setting
from jaxplore.core.space import Workload
from jaxplore.core.starts import Unsaved
from jaxplore.spaces.pretrained import checkpoints
from jaxplore.spaces.projected import COMPONENTS, Projecting


@dataclasses.dataclass(frozen=True)
class Pretrained(Validated, Projecting):
    """The class token of a DINOv2 or a ViT, which runs in JAX inside the step.

    An image has up to three channels, and is resampled to `input_size` without cropping. A video's
    code is the mean of its frames'. The code is then `Projected`. No save holds the weights.

    Examples:
        >>> space = jx.Pretrained("facebook/dinov2-small")  # fetched when an explorer is given it
    """

    model: Any = setting(
        "facebook/dinov2-small",
        "a folder, or a name on the Hugging Face Hub, which may end in @REVISION",
        or_object=True,
    )
    components: int = setting(8, COMPONENTS, high=1024)
    input_size: int = setting(224, "side that images are resized to", low=1, high=1024)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.model, str | os.PathLike) and self.model):
            raise JaxploreError(f"model must be a name or a folder, not {self.model!r:.60}")
        object.__setattr__(self, "model", os.fspath(self.model))

    @functools.cached_property
    def _checkpoint(self) -> checkpoints.Checkpoint:
        return checkpoints.read(self.model, self.input_size)

    def revision(self) -> str:
        """A digest of the model's files, and after an `@` its commit on the Hub."""
        return f"{self._checkpoint.digest}@{self._checkpoint.commit}".rstrip("@")

    def at_revision(self, revision: str) -> "Pretrained":
        digest, _, commit = revision.partition("@")
        if digest == self._checkpoint.digest:
            return self
        # The Hub now has a newer commit.
        if commit and self._checkpoint.commit and "@" not in self.model:
            with contextlib.suppress(JaxploreError):
                pinned = dataclasses.replace(self, model=f"{self.model}@{commit}")
                return pinned.at_revision(revision)
        raise JaxploreError(
            f"the run was made with the weights {revision}, but {self.model} has {self.revision()}"
        )

    def check(self, spec: Spec) -> None:
        if not (spec.is_packed and spec.shape[-1] <= 3):
            raise JaxploreError(
                "a pretrained model needs images or videos in [0, 1] with up to 3 channels, "
                f"not observations of shape {spec.shape}"
            )
        self.revision()  # so that a missing model is refused at once

    def workload(self, spec: Spec) -> Workload:
        network = self._checkpoint.network
        tokens = (self.input_size // network.patch) ** 2
        return Workload(0, 16 * tokens * (network.hidden + network.heads * tokens))

    def _inner_state(self, key: PRNGKeyArray, spec: Spec) -> Unsaved:
        return Unsaved(jax.tree.map(jnp.asarray, self._checkpoint.params))

    def _features(self, key: Array, inner: PyTree, params: PyTree, outcome: Outcome) -> Array:
        network, _, mean, deviation, *_ = self._checkpoint

        def token(stored: Array) -> Array:
            shape = self.input_size, self.input_size, stored.shape[-1]
            image = jax.image.resize(unpack(stored), shape, "linear")
            image = jnp.pad(image, ((0, 0), (0, 0), (0, int(shape[2] == 2))))  # grey is broadcast
            return jnp.asarray(network.apply(inner.value, (image - mean) / deviation))

        stored = outcome.observation
        # By default, a GPU or a TPU would round the factors, and give other codes than a CPU.
        with jax.default_matmul_precision("highest"):
            return token(stored) if stored.ndim == 3 else jax.lax.map(token, stored).mean(axis=0)
