import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import jaxplore as jx
from jaxplore.runs.running import memory
from tests.commands import NEEDLE
from tests.runs.test_format import STORED
from tests.toys import Needle


def test_a_jobs_memory_limit_refuses_a_budget_with_the_size_needed(tmp_path, monkeypatch):
    (tmp_path / "job" / "task").mkdir(parents=True)
    (tmp_path / "job" / "memory.max").write_text("2000000000\n")
    (tmp_path / "job" / "task" / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/job/task\n")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUP", tmp_path / "own")
    memory.check(jx.RandomSearch(jx.Lenia(), budget=5000))
    with pytest.raises(jx.JaxploreError, match=r"needs 2.2 GB for 10,000 .* 2.0 GB: lower budget"):
        memory.check(jx.RandomSearch(jx.Lenia(), budget=10_000))


@pytest.mark.whole
def test_the_cache_drops_old_programs_and_a_damaged_one_is_replaced(tmp_path):
    def run(out):
        command = sys.executable, "-m", "jaxplore", *NEEDLE, "--out", tmp_path / out
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        done = subprocess.run(
            command, cwd=Path(__file__).parents[2], env=environment, capture_output=True
        )
        assert done.returncode == 0
        return done.stderr.decode()

    assert run("first") == ""
    (step,) = tmp_path.glob("jaxplore/jit_steps-*")
    os.truncate(step, 100)
    old = step.with_name("old-cache")
    old.touch()
    os.utime(old, (0, 0))
    (note,) = run("second").splitlines()
    assert note.startswith("note: the program jit_steps in the cache")
    assert step.stat().st_size > 100
    assert not old.exists()


def test_a_limit_of_the_first_version_of_control_groups_counts_too(tmp_path, monkeypatch):
    (tmp_path / "memory" / "job").mkdir(parents=True)
    (tmp_path / "memory" / "job" / "memory.limit_in_bytes").write_text("2000000000\n")
    (tmp_path / "own").write_text("5:cpu,cpuacct:/other\n4:memory:/job\n")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUP", tmp_path / "own")
    with pytest.raises(jx.JaxploreError, match=r"only 2.0 GB"):
        memory.check(jx.RandomSearch(jx.Lenia(), budget=10_000))


@pytest.mark.parametrize(
    ("explorer", "advice"),
    [
        (jx.RandomSearch(jx.Lenia(), budget=10**6), "lower budget"),
        (jx.RandomSearch(jx.Lenia(), budget=1000, batch_size=10**6), "lower batch_size"),
        # Its archive of 6.3 GB alone would fit.
        (jx.RandomSearch(jx.Lenia(size=2048), budget=1500, batch_size=750), "lower batch_size"),
        (jx.IMGEP(jx.Lenia(), jx.Holmes(hidden=8192)), "lower the space's channels, hidden"),
        (
            jx.NoveltySearch(jx.Lenia(), jx.Autoencoder(), learn_every=10**6, budget=10**6),
            "learn_every",
        ),
    ],
)
def test_a_run_that_does_not_fit_is_told_which_setting_to_lower(explorer, advice, monkeypatch):
    monkeypatch.setattr(memory, "_group_limits", lambda: [10**10])
    with pytest.raises(jx.JaxploreError, match=advice):
        memory.check(explorer)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_under_ulimit_a_large_run_is_refused_and_a_device_count_in_xla_flags_is_kept(tmp_path):
    script = (
        "import jax, resource; from jaxplore.cli import main\n"
        "resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9, 8 * 10**9))\n"
        "print(main('run lenia random --budget 150000'.split()), jax.device_count())"
    )
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=5", "JAX_PLATFORMS": "cpu"}
    environment = {k: v for k, v in os.environ.items() if k != "JAX_NUM_CPU_DEVICES"} | flags
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "2 5\n"
    assert done.stderr.endswith("lower budget, or the size of the observations\n")
    assert not list(tmp_path.iterdir())


def test_opening_a_folder_starts_no_device_and_a_mesh_can_be_had_after_one_has_started():
    """Else a resumed run would find JAX started, and go on with one core."""
    script = (
        "import jax, jaxplore, pathlib; from jaxplore.runs.storage import folder\n"
        f"folder.read(pathlib.Path({str(STORED / 'creatures')!r}))\n"
        "assert not jax._src.xla_bridge.backends_are_initialized()\n"
        "jax.numpy.zeros(1); print(jaxplore.use_all_cores().size)"
    )
    environment = {k: v for k, v in os.environ.items() if k != "JAX_NUM_CPU_DEVICES"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert int(done.stdout) >= 1


QUEUED_STEPS = """
import os, jax, jax.numpy as jnp, jaxplore as jx

mesh = jx.use_all_cores()
print(os.environ["XLA_FLAGS"])

@jax.jit
@jax.shard_map(mesh=mesh, in_specs=jax.P("population"), out_specs=jax.P("population"))
def step(x):
    x = jax.lax.fori_loop(0, 100, lambda _, x: jnp.sin(x), x)
    return x + jax.lax.pmean(x, "population")

x = jnp.ones((mesh.size, 1000))
for _ in range(200):
    x = step(x)
x.block_until_ready()
"""


def test_a_python_loop_that_queues_steps_ends_and_the_devices_outwait_a_suspension():
    ours = "XLA_FLAGS", "PJRT_NPROC"
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment["JAX_NUM_CPU_DEVICES"] = str(max(os.cpu_count(), 2))
    command = [sys.executable, "-c", QUEUED_STEPS]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.partition("terminate_timeout_seconds=")[2]) > 30 * 24 * 3600


def test_on_a_gpu_a_run_is_compiled_to_be_reproducible(monkeypatch):
    """The compiler refuses an option that it does not know, so the run also checks the name."""
    given, jit = [], jax.jit

    def noting_jit(function, **options):
        given.append(options.get("compiler_options"))
        return jit(function, **options)

    search = jx.RandomSearch(Needle(), budget=20, batch_size=10, path="cpu")
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "jit", noting_jit)
    assert len(jx.run(search, progress=False).table()) == 20
    assert {"xla_gpu_exclude_nondeterministic_ops": True} in given
