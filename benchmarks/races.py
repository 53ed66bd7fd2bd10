"""Who races whom, with which settings, and for what target. Nothing here imports JAX."""

from typing import Any, NamedTuple


class Rival(NamedTuple):
    name: str
    trial: str
    """`module:function` within this package. If the module does not import, it is skipped."""
    settings: tuple[dict[str, Any], ...] = ({},)
    """Each is timed, and the fastest counts."""
    environment: tuple[tuple[str, str], ...] = ()
    on_cpu: float | None = None
    """How many times faster jaxplore should be."""
    on_accelerator: float | None = None


class Race(NamedTuple):
    title: str
    unit: str
    work: str
    """The function that makes the inputs, which every side is given."""
    sizes: dict[str, Any]
    ours: str
    rivals: tuple[Rival, ...]
    tolerance: float
    """For the gaps between a rival's evidence and ours, over the largest value of ours."""


# `cores` makes each CPU core a device with its share, as jaxplore does; else XLA's threads work.
_ANY_WIDTH = (
    {"cores": True, "chunk": 1},
    {"cores": False, "chunk": 2},
    {"cores": False, "chunk": 0},
)
_WITHOUT_C, _BY_XLA = "jaxplore without its C kernel", ({"method": "fft"},)
_EITHER = {"cores": True}, {"cores": False}
# Else glibc maps and unmaps each large activation, and the time goes into page faults.
_KEEP_MEMORY = ("MALLOC_MMAP_THRESHOLD_", str(2**32)), ("MALLOC_TRIM_THRESHOLD_", str(2**33))


def _lenia(title: str, restless: bool, *rivals: Rival) -> Race:
    return Race(title, "rollouts", "lenia:work", {"restless": restless}, "lenia:ours", rivals, 1e-3)


def _relative(title: str, name: str) -> Race:
    rivals = (Rival("CAX", f"peers.cax_relatives:{name}", _ANY_WIDTH, on_cpu=1.5),)
    ours = f"relatives:{name}"
    return Race(title, "rollouts", "relatives:work", {"name": name}, ours, rivals, 1e-3)


def _vae(side: int, as_it_comes: float, tuned: float | None) -> Race:
    layouts = {"channels_last": True, "fused": True}, {"channels_last": False, "fused": True}
    rivals = (
        Rival("PyTorch as it comes", "peers.pytorch:vae", on_cpu=as_it_comes),
        Rival("PyTorch tuned", "peers.pytorch:vae", layouts, _KEEP_MEMORY, tuned),
        Rival("stock Flax", "vae:plain", on_cpu=5),
    )
    title = f"VAE training, {side}², batch 128"
    return Race(title, "images", "vae:work", {"side": side}, "vae:ours", rivals, 1e-2)


RACES = {
    "lenia": _lenia(
        "Lenia, 256², 200 frames, random parameters",
        False,
        Rival("CAX", "peers.cax:lenia", _ANY_WIDTH, on_cpu=5, on_accelerator=2),
        Rival("PyTorch, one world at a time", "peers.pytorch:lenia", ({},), _KEEP_MEMORY, 4),
        Rival(_WITHOUT_C, "lenia:ours", _BY_XLA),
        Rival("plain `vmap`", "lenia:plain", on_cpu=1.5),
    ),
    "restless": _lenia(
        "the same, worlds that never settle",
        True,
        Rival("CAX", "peers.cax:lenia", _ANY_WIDTH, on_cpu=3),
        Rival(_WITHOUT_C, "lenia:ours", _BY_XLA),
    ),
    "colour": Race(
        "the same, three channels and nine kernels",
        "rollouts",
        "colour:work",
        {},
        "colour:ours",
        (
            Rival("CAX", "peers.cax:in_colour", _ANY_WIDTH[:2], on_cpu=3),
            Rival(_WITHOUT_C, "colour:ours", _BY_XLA),
        ),
        1e-3,
    ),
    "previews": Race(
        "a hunt's mutants",
        "previews",
        "previews:work",
        {},
        "previews:ours",
        (Rival(_WITHOUT_C, "previews:ours", _BY_XLA, on_cpu=2),),
        1e-2,
    ),
    "flow": _relative("Flow Lenia, 128², 10 kernels, 50 steps", "flow"),
    "particles": _relative("Particle Lenia, 200 particles, 200 steps", "particles"),
    "vae-256": _vae(256, as_it_comes=2.5, tuned=2),
    "vae-64": _vae(64, as_it_comes=1.5, tuned=None),
    "maze": Race(
        "Maze, 100 policies of 2,000 steps",
        "rollouts",
        "maze:work",
        {},
        "maze:ours",
        (Rival("Kheperax", "peers.kheperax:maze", _EITHER, on_cpu=10),),
        1e-4,
    ),
    "novelty": Race(
        "novelty of 100 against 10,000, and their insertion",
        "individuals",
        "novelty:work",
        {},
        "novelty:ours",
        (Rival("QDax", "peers.qdax:novelty", on_cpu=2),),
        1e-4,
    ),
}
