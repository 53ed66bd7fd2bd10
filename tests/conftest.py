import functools
import gc
import os
import shutil
import tempfile

import jax
import jax.numpy as jnp
import jaxtyping
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.core.hardware import Hardware
from jaxplore.runs import machine
from jaxplore.runs.running import runner, stepping
from tests.toys import Needle

# The commands under test, in this process and in others, cache their compilations here. The
# workers of pytest-xdist inherit the variable, and so share their programs.
CACHES = tempfile.TemporaryDirectory()
os.environ["XDG_CACHE_HOME"] = os.environ.setdefault("JAXPLORE_TEST_CACHE", CACHES.name)

gc.set_threshold(100_000)  # as the commands do, since tracing makes so many small objects

# Most of the tests' time is the compiler's, so it is told to hurry, unless XLA_FLAGS is set.
HURRY = "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
if jax.__version_info__ < (0, 11):
    HURRY += " --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", HURRY)
jax.config.update("jax_traceback_in_locations_limit", 0)

# Three devices, so that the usual batch sizes do not divide among them.
jax.config.update("jax_num_cpu_devices", 3)
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_default_matmul_precision", "highest")  # tolerances hold on accelerators too
MESH = jx.use_all_cores()
machine.cache_compilations()

_steps_of = functools.cache(stepping.jitted_steps)


# A worker takes a whole file at a time. These go first, so that none runs alone at the end.
LONGEST = "test_install.py", "test_kills.py", "test_examples.py", "test_space.py", "test_format.py"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(autouse=True)
def shared_steps(monkeypatch):
    """Many tests run the same small search, to test what is stored. It is compiled only once."""

    def jitted_steps(explorer):
        is_the_toy = explorer.system == Needle() and type(explorer) is jx.IMGEP
        is_shared = is_the_toy and explorer.space == jx.Fixed(jnp.asarray) and not explorer.starts
        return (_steps_of if is_shared else stepping.jitted_steps)(explorer)

    monkeypatch.setattr(runner, "jitted_steps", jitted_steps)


@pytest.fixture(scope="session")
def mesh():
    return MESH


@pytest.fixture(params=["cpu", "accelerator", "cpu-mesh", "accelerator-mesh"])
def hardware(request):
    path, _, on_mesh = request.param.partition("-")
    return Hardware(MESH if on_mesh else None, path)


@pytest.fixture
def unchecked():
    """Let a wrong type reach the package's own checks, as it does outside the tests."""
    jaxtyping.config.update("jaxtyping_disable", True)
    yield
    jaxtyping.config.update("jaxtyping_disable", False)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs the extra test")
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        pytest.skip("needs Chromium or Chrome on PATH")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic", *offline])


@pytest.fixture
def tab(browser):
    """A page on which no script may fail, and which may ask for nothing but its own files."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    own = "file:", "data:", "http://127.0.0.1:"
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []
