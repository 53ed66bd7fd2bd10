import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

import jaxplore as jx
from jaxplore.core.hardware import Hardware
from jaxplore.core.starts import first_state
from jaxplore.spaces.pretrained.checkpoints import bicubic, read
from tests.spaces.tiny_model import HEADS, LAYERS, NAMES, PATCH, tiny_model
from tests.toys import Blobs, Needle, optimised, small_imgep


def code_of(space, stored):
    key, spec = jax.random.key(0), jx.Spec(stored.shape, as_bytes=True)
    encode = optimised(lambda state, x: space.encode(key, state, None, jx.Outcome(x), Hardware()))
    return encode(space.init(key, spec), jnp.asarray(stored)).code


def plain_token(folder, kind, image):
    """The class token in float64, from the stored weights, a head and a patch at a time."""
    w = {name: x.astype("f8") for name, x in load_file(f"{folder}/model.safetensors").items()}

    def dense(name, x):
        return x @ w[f"{name}.weight"].reshape(-1, x.shape[1]).T + w[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    planes = ((image / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4]).transpose(2, 0, 1)
    patches = [planes[:, y : y + PATCH, x : x + PATCH].ravel() for y in (0, 14) for x in (0, 14)]
    x = dense("embeddings.patch_embeddings.projection", np.array(patches))
    x = np.vstack([w["embeddings.cls_token"][0], x]) + w["embeddings.position_embeddings"][0]
    for at in (f"encoder.layer.{n}." for n in range(LAYERS)):
        before, after, widen, narrow = (at + name for name in NAMES[kind])
        parts = [
            np.split(dense(f"{at}attention.attention.{name}", norm(before, x)), HEADS, 1)
            for name in ("query", "key", "value")
        ]
        heads = [
            softmax(q @ k.T / q.shape[1] ** 0.5, 1) @ v for q, k, v in zip(*parts, strict=True)
        ]
        mixed = dense(f"{at}attention.output.dense", np.hstack(heads))
        x = x + w.get(f"{at}layer_scale1.lambda1", 1) * mixed
        wide = dense(widen, norm(after, x))
        active = wide * (1 + erf(wide / 2**0.5)) / 2
        x = x + w.get(f"{at}layer_scale2.lambda1", 1) * dense(narrow, active)
    return norm("layernorm", x)[0]


@pytest.mark.parametrize("kind", NAMES)
def test_the_network_is_the_plain_one_and_a_video_has_the_mean_code(kind, tmp_path, random):
    folder, video = (
        tiny_model(tmp_path, kind),
        random.integers(256, size=(2, 28, 28, 3), dtype="u1"),
    )
    space, tokens = jx.Pretrained(folder, 0, 28), [plain_token(folder, kind, x) for x in video]
    np.testing.assert_allclose(code_of(space, video[0]), tokens[0], atol=1e-4)
    np.testing.assert_allclose(code_of(space, video), np.mean(tokens, axis=0), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "white"),
    [
        ({}, [3, 5 / 3, 1]),
        ({"do_normalize": False}, [1, 1, 1]),
        ({"do_normalize": False, "do_rescale": False}, [255, 255, 255]),
        ({"rescale_factor": 2 / 255, "image_mean": 1, "image_std": 0.5}, [2, 2, 2]),
    ],
)
def test_colours_are_scaled_as_the_preprocessor_says(options, white, tmp_path):
    settings = Path(tiny_model(tmp_path), "preprocessor_config.json")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | options))
    model = read(str(tmp_path), 28)
    np.testing.assert_allclose(((1 - model.mean) / model.deviation).ravel(), white, rtol=1e-6)


def test_weights_in_bfloat16_load(tmp_path):
    exact, rounded = (tiny_model(tmp_path / name) for name in ("exact", "rounded"))
    weights = load_file(f"{exact}/model.safetensors")
    halves = {name: values.astype(jnp.bfloat16) for name, values in weights.items()}
    save_file(halves, f"{rounded}/model.safetensors")
    first, second = (read(folder, 28).params["params"]["embed"] for folder in (exact, rounded))
    np.testing.assert_array_equal(second["kernel"], first["kernel"].astype(jnp.bfloat16))


def test_on_a_gpu_it_needs_no_host_and_multiplies_in_float32(tmp_path):
    space, spec = jx.Pretrained(tiny_model(tmp_path), 0, 28), jx.Spec((16, 16, 3), as_bytes=True)

    def code(key, stored):
        return space.encode(key, space.init(key, spec), None, jx.Outcome(stored), Hardware()).code

    traced = jax.jit(code).trace(jax.random.key(0), jnp.zeros(spec.shape, "u1"))
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "callback" not in text
    products = re.findall(r"stablehlo.dot_general.*", text)
    assert len(products) > 6
    assert all("[HIGHEST, HIGHEST]" in product for product in products)


def test_weights_are_arguments_of_the_program_that_makes_the_first_state():
    weights, key = np.arange(1000, dtype="f4"), jax.random.key(0)

    def init(key):
        return {"weights": jnp.asarray(weights), "key": key, "step": jnp.int32(0)}

    np.testing.assert_array_equal(first_state(init, key)["weights"], weights)
    (call,) = jax.make_jaxpr(lambda key: first_state(init, key))(key).eqns
    assert [given.aval.shape for given in call.invars] == [(1000,), ()]


def test_places_are_resampled_with_pytorchs_weights():
    np.testing.assert_allclose(bicubic(8, 4)[1, 1:5], np.array([-3, 19, 19, -3]) / 32)
    np.testing.assert_allclose(bicubic(5, 5), np.eye(5))
    np.testing.assert_allclose(bicubic(3, 7).sum(axis=1), 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "google/vit-base-patch16-224"])
def test_it_agrees_with_transformers(name, random):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    image = np.kron(random.integers(256, size=(28, 28, 3)), np.ones((8, 8, 1))).astype("u1")
    colours = json.loads(Path(hf_hub_download(name, "preprocessor_config.json")).read_text())
    given = (image / 255 - colours["image_mean"]) / colours["image_std"]
    with torch.no_grad():
        pixels = torch.tensor(given.transpose(2, 0, 1)[None], dtype=torch.float32)
        theirs = transformers.AutoModel.from_pretrained(name)(pixels).last_hidden_state[0, 0]
    np.testing.assert_allclose(code_of(jx.Pretrained(name, 0), image), theirs.numpy(), atol=1e-3)


@pytest.mark.whole
def test_a_run_saves_no_weights_and_resumes_only_with_the_same(tmp_path, mesh):
    def search(budget, **options):
        space = jx.Pretrained(tmp_path / "model", 3, 28)
        return jx.run(
            small_imgep(Blobs(), space, budget=budget, mesh=mesh), progress=False, **options
        )

    tiny_model(tmp_path / "model")
    search(80, out=(out := tmp_path / "run"), callback=lambda step, *_: step == 3)
    assert len(json.loads((out / "run.json").read_text())["conditions"]["weights"]) == 16
    stored = {path.name for path in out.glob("saves/*/state/space*")}
    assert stored == {"space.centre", "space.axes"}
    resumed, unbroken = search(80, out=out, resume=True), search(80)
    np.testing.assert_array_equal(resumed.discoveries["code"], unbroken.discoveries["code"])
    tiny_model(tmp_path / "model", seed=1)
    with pytest.raises(jx.JaxploreError, match="the run was made with the weights"):
        search(120, out=out, resume=True)


def test_what_it_cannot_take_is_refused(tmp_path):
    folder = tiny_model(tmp_path)
    with pytest.raises(jx.JaxploreError, match="needs images or videos"):
        jx.IMGEP(Needle(), jx.Pretrained(folder))
    with pytest.raises(jx.JaxploreError, match="a multiple of the model's 14, not 64"):
        jx.IMGEP(Blobs(), jx.Pretrained(folder, input_size=64))
    (tmp_path / "model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(jx.JaxploreError, match="cannot be read"):
        jx.IMGEP(Blobs(), jx.Pretrained(folder))


@pytest.mark.whole
def test_offline_and_with_no_copy_one_line_says_what_to_download(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "jaxplore", "run", "lenia", "imgep-pretrained"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | offline, capture_output=True)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 2
    assert "download config.json, preprocessor_config.json, model.safetensors of facebook" in line
