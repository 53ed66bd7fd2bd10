"""A model in the format of `transformers`, from a folder or from the Hugging Face Hub."""

import functools
import hashlib
import importlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, PyTree

from jaxplore.core.settings import JaxploreError, Json, one_line
from jaxplore.spaces.pretrained.transformer import VisionTransformer

_WEIGHTS = "model.safetensors"
_FILES = "config.json", "preprocessor_config.json", _WEIGHTS
_LAYERS = {
    "dinov2": {"before": "norm1", "after": "norm2", "widen": "mlp.fc1", "narrow": "mlp.fc2"},
    "vit": {
        "before": "layernorm_before",
        "after": "layernorm_after",
        "widen": "intermediate.dense",
        "narrow": "output.dense",
    },
}


class Checkpoint(NamedTuple):
    network: VisionTransformer
    params: PyTree
    mean: np.ndarray
    deviation: np.ndarray
    """The deviation that, with `mean`, normalises each colour."""
    commit: str
    """The model's commit on the Hub; empty for a local folder."""
    digest: str
    """The start of the SHA-256 of its files."""


def read(model: str, side: int) -> Checkpoint:
    """The model for images of this side. A name may end in `@` and a commit, a branch or a tag."""
    is_folder = (folder := Path(model).expanduser()).is_dir()
    folder = folder.resolve() if is_folder else _fetched(model)
    for name in _FILES:
        if not (folder / name).is_file():
            raise JaxploreError(f"a pretrained model needs {name}, which {model} does not have")
    changed = tuple((folder / name).stat().st_mtime_ns for name in _FILES)
    return _read(folder, side, changed)._replace(commit="" if is_folder else folder.name)


@functools.cache
def _fetched(model: str) -> Path:
    name, _, revision = model.partition("@")
    hub = _library("huggingface_hub")
    try:
        folder = hub.snapshot_download(name, revision=revision or None, allow_patterns=[*_FILES])
    except Exception as error:  # the error may come from any library that the Hub's client uses
        raise JaxploreError(
            f"{model} is no folder, is not cached, and cannot be fetched ({type(error).__name__}): "
            f"download {', '.join(_FILES)} of {name} from the Hugging Face Hub, "
            "and name their folder"
        ) from error
    return Path(folder)


@functools.lru_cache(maxsize=2)
def _read(folder: Path, side: int, changed: tuple[int, ...]) -> Checkpoint:
    # Unlike `load`, `load_file` knows bfloat16.
    load_file, digest = _library("safetensors.numpy").load_file, hashlib.sha256()
    for contents in (files := [(folder / name).read_bytes() for name in _FILES]):
        digest.update(contents)
    try:
        config, colours = json.loads(files[0]), json.loads(files[1])
        network, kind = _network(config, side), config["model_type"]
        weights = {
            name.removeprefix(f"{kind}."): values.astype(np.float32)
            for name, values in load_file(folder / _WEIGHTS).items()
        }
        params = _params(weights, _LAYERS[kind], network, side // network.patch)
        mean, deviation = _normalisation(colours)
    except JaxploreError:
        raise
    except Exception as error:
        raise JaxploreError(f"the model in {folder} cannot be read ({one_line(error)})") from error
    return Checkpoint(network, {"params": params}, mean, deviation, "", digest.hexdigest()[:16])


def _normalisation(colours: Json) -> tuple[np.ndarray, np.ndarray]:
    """A mean and a deviation that do to an image in [0, 1] what the preprocessor does to bytes."""
    mean, deviation = 0, 1
    if colours.get("do_normalize", True):
        mean, deviation = colours["image_mean"], colours["image_std"]
    factor = colours.get("rescale_factor", 1 / 255) if colours.get("do_rescale", True) else 1
    scaled = np.array([np.broadcast_to(mean, 3), np.broadcast_to(deviation, 3)]) / (255 * factor)
    return tuple(scaled.astype(np.float32).reshape(2, 1, 1, 3))


def _network(config: Json, side: int) -> VisionTransformer:
    kind = config.get("model_type")
    if kind not in _LAYERS or config.get("use_swiglu_ffn") or config["hidden_act"] != "gelu":
        raise JaxploreError(
            f"a pretrained model must be a ViT or a DINOv2 with GELU layers, not this {kind}"
        )
    if side % (patch := config["patch_size"]):
        raise JaxploreError(f"input_size must be a multiple of the model's {patch}, not {side}")
    width = config["hidden_size"]
    hidden = config["intermediate_size"] if kind == "vit" else int(width * config["mlp_ratio"])
    sizes = config["num_hidden_layers"], config["num_attention_heads"], hidden
    return VisionTransformer(patch, width, *sizes, config["layer_norm_eps"])


def _params(
    weights: dict[str, np.ndarray], names: dict[str, str], network: VisionTransformer, across: int
) -> PyTree:
    def dense(*layers: str, gain: str = "") -> dict[str, np.ndarray]:
        matrix, bias = (
            np.concatenate([weights[f"{layer}.{part}"] for layer in layers])
            for part in ("weight", "bias")
        )
        scale = weights.get(gain, np.float32(1))
        return {"kernel": matrix.reshape(len(bias), -1).T * scale, "bias": bias * scale}

    def norm(layer: str) -> dict[str, np.ndarray]:
        return {"scale": weights[f"{layer}.weight"], "bias": weights[f"{layer}.bias"]}

    def block(at: str) -> PyTree:
        return {
            "before": norm(at + names["before"]),
            "attend": dense(*(f"{at}attention.attention.{n}" for n in ("query", "key", "value"))),
            "mix": dense(f"{at}attention.output.dense", gain=f"{at}layer_scale1.lambda1"),
            "after": norm(at + names["after"]),
            "widen": dense(at + names["widen"]),
            "narrow": dense(at + names["narrow"], gain=f"{at}layer_scale2.lambda1"),
        }

    (places,) = weights["embeddings.position_embeddings"]
    grid = places[1:].reshape(old := round((len(places) - 1) ** 0.5), old, -1)
    grid = np.einsum("yi,xj,ijc->yxc", *2 * [bicubic(old, across)], grid, optimize=True)
    first = places[:1] + weights["embeddings.cls_token"][0]
    blocks = (block(f"encoder.layer.{layer}.") for layer in range(network.layers))
    return {
        "embed": dense("embeddings.patch_embeddings.projection"),
        "places": np.vstack([first, grid.reshape(across**2, -1)]).astype(np.float32),
        "blocks": jax.tree.map(lambda *layers: np.stack(layers), *blocks),
        "last": norm("layernorm"),
    }


def bicubic(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """The matrix of PyTorch's bicubic resampling: Keys's kernel with a = −0.75. JAX's has −0.5."""
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(places).astype(int) + np.arange(-1, 3)
    gap = np.abs(places - taps)
    shares = np.where(
        gap <= 1, (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2
    )
    return np.einsum("nt,nto->no", shares, np.eye(old)[taps.clip(0, old - 1)])


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise JaxploreError(
            f'a pretrained model needs {error.name}: pip install "jaxplore[pretrained]"'
        ) from error
