"""The stages, from cheap to dear. Nothing here imports JAX."""

from typing import Any, NamedTuple

from benchmarks.races import RACES


class Stage(NamedTuple):
    function: str
    """`module:function` within the benchmarks: which reports results. See `measuring`."""
    arguments: dict[str, Any]
    seconds: float = 120
    """Its time limit."""
    grace: float = 0
    """How long before that it is asked to stop, so that it can save."""
    environment: tuple[tuple[str, str], ...] = ()


class Job(NamedTuple):
    """Work that several stages may time, each in its own way."""

    unit: str
    work: str
    sizes: dict[str, Any]
    reference: str
    """The side that gives the CPU's answer."""
    tolerance: float
    settings: dict[str, Any] = {}
    """Of that side and of every other."""
    checked: int = 0
    """How many of the items the CPU works out, or 0 for all."""


_LENIA, _VAE, _MAZE = RACES["lenia"], RACES["vae-256"], RACES["maze"]
_GRADIENT = 0.08  # a GPU multiplies float32 with 10 bits, and that moves some ReLUs across 0
_ROUGH_GRADIENT = 0.25

JOBS = {
    "updates": Job("updates", _LENIA.work, _LENIA.sizes, "lenia:updates", 1e-3, checked=30),
    "rollouts": Job("rollouts", _LENIA.work, _LENIA.sizes, _LENIA.ours, 1e-3, checked=30),
    "classes": Job("worlds", "lenia:last_frames", {}, "lenia:classes", 0, checked=30),
    "codes": Job("images", "learning:work", {"preset": "paper"}, "learning:encoding", 1e-2),
    "maze": Job("rollouts", _MAZE.work, {}, "maze:generation", _MAZE.tolerance),
    "leaf": Job("images", "learning:work", {"preset": "paper"}, "learning:leaves", _GRADIENT),
    "vae": Job("images", "learning:work", {"preset": "paper"}, "learning:vae", _GRADIENT),
    "leaves": Job(
        *("images", "learning:work", {"preset": "standard"}, "learning:leaves", _GRADIENT),
        settings={"leaves": 8},
    ),
    "race": Job("images", _VAE.work, _VAE.sizes, _VAE.ours, _VAE.tolerance),
}

_BATCHES = 10, 50, 500
_METHODS = {"fft": "FFT", "matrix": "matrix products"}
_WAYS = {"native": "native convolutions", "matrix": "matrix products"}
_PRECISIONS = {"float32": _GRADIENT, "bfloat16": _ROUGH_GRADIENT}

OURS, CAX, PLAIN = "rollouts by the kernel", "rollouts in CAX", "rollouts by a plain `vmap`"
OUR_VAE, PYTORCH = "the races' VAE at 256², in jaxplore", "the races' VAE at 256², in PyTorch"


def _timing(job: str, *cases: dict[str, Any], **more: Any) -> Stage:
    """Each case has a `name`, and may have its own `trial`, `settings`, `count` and `tolerance`."""
    return Stage("accelerator.measuring:sides", {"job": job, "cases": cases}, **more)


def _batches(name: str, **case: Any) -> list[dict[str, Any]]:
    return [{"name": f"{name}, {count} at once", "count": count, **case} for count in _BATCHES]


def _by_method(job: str, methods: dict[str, str]) -> Stage:
    cases = (_batches(f"{job} by {by}", settings={"method": key}) for key, by in methods.items())
    return _timing(job, *(case for by_batch in cases for case in by_batch))


def _gradients(job: str, title: str) -> dict[str, Stage]:
    def case(way: str, precision: str) -> dict[str, Any]:
        return {
            "name": f"a gradient step of {title}, by {_WAYS[way]} in {precision}",
            "settings": {"convolutions": way, "precision": precision},
            "tolerance": _PRECISIONS[precision],
        }

    return {
        f"{job}-{way}-{precision}": _timing(job, case(way, precision), seconds=240)
        for precision in _PRECISIONS
        for way in reversed(_WAYS)
    }


def _run(system: str, method: str, preset: str, minutes: float) -> Stage:
    names = {"system": system, "method": method, "preset": preset}
    return Stage("accelerator.runs:whole", names, 60 * minutes, grace=10)


def _resume(system: str, method: str) -> Stage:
    names = {"system": system, "method": method, "preset": "quick"}
    return Stage("accelerator.resuming:killed_and_resumed", names, 15 * 60)


_TUNED = _VAE.rivals[1]

STAGES = {
    "machine": Stage("accelerator.measuring:rates", {}, 60),
    "updates": _by_method("updates", _METHODS),
    "rollouts": _by_method("rollouts", {"fused": "the kernel"}),
    "rollouts-by-xla": _by_method("rollouts", _METHODS),
    "plain-vmap": _timing("rollouts", *_batches(PLAIN, trial="lenia:plain")),
    "cax": _timing(
        "rollouts", *_batches(CAX, trial="peers.cax:lenia", settings={"cores": True, "chunk": 0})
    ),
    "classifier": _timing("classes", *_batches("the classifier")),
    "maze": _timing("maze", {"name": "a generation of `maze ns`"}),
    "encoding": _timing("codes", {"name": "encoding in the paper's tree, of 9 nodes"}),
    **_gradients("leaf", "the paper's leaf under 4 ancestors"),
    **_gradients("vae", "the paper's VAE"),
    "vae-race": _timing("race", {"name": OUR_VAE}),
    "pytorch": _timing(
        "race",
        *(
            {"name": f"{PYTORCH}, channels {place}", "trial": _TUNED.trial, "settings": settings}
            for place, settings in zip(("last", "first"), _TUNED.settings, strict=True)
        ),
        environment=_TUNED.environment,
    ),
    "quick": _run("lenia", "holmes", "quick", 6),
    "hunt": _run("lenia-creatures", "hunt", "standard", 15),
    "resume": _resume("lenia", "holmes"),
    "resume-hunt": _resume("lenia-creatures", "hunt"),
    "standard": _run("lenia", "holmes", "standard", 15),
    "paper": _run("lenia", "holmes", "paper", 30),
    "taxons": _run("maze", "taxons", "paper", 15),
    "leaves-together": _timing(
        "leaves",
        *(
            {"name": f"8 leaves of `standard`, {n} at once", "settings": {"leaves_together": n}}
            for n in (1, 8)
        ),
        seconds=240,
    ),
}
