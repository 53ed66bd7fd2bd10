"""A vision transformer with random weights, as `transformers` would save it."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, HEADS, PATCH, LAYERS = 12, 2, 14, 2
NAMES = {
    "dinov2": ("norm1", "norm2", "mlp.fc1", "mlp.fc2"),
    "vit": ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense"),
}


def tiny_model(folder, kind="dinov2", seed=0):
    (before, after, widen, narrow), square = NAMES[kind], (WIDTH, WIDTH)
    block = {f"attention.attention.{name}": square for name in ("query", "key", "value")}
    block |= {"attention.output.dense": square, before: (WIDTH,), after: (WIDTH,)}
    block |= {widen: (2 * WIDTH, WIDTH), narrow: (WIDTH, 2 * WIDTH)}
    layers = {f"encoder.layer.{n}.{name}": x for n in range(LAYERS) for name, x in block.items()}
    layers["embeddings.patch_embeddings.projection"] = WIDTH, 3, PATCH, PATCH
    layers["layernorm"] = (WIDTH,)
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    shapes["embeddings.cls_token"] = 1, 1, WIDTH
    shapes["embeddings.position_embeddings"] = 1, 5, WIDTH
    for n in range(LAYERS * (kind == "dinov2")):
        shapes |= {f"encoder.layer.{n}.layer_scale{k}.lambda1": (WIDTH,) for k in (1, 2)}

    config = {"model_type": kind, "hidden_act": "gelu", "layer_norm_eps": 1e-6, "mlp_ratio": 2}
    config |= {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "patch_size": PATCH}
    config |= {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "image_size": 2 * PATCH}
    colours = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(colours))
    random = np.random.default_rng(seed)
    weights = {name: 0.4 * random.standard_normal(shape, "f4") for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return str(folder)
