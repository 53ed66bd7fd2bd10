"""The builds of the C kernel, and its registration with XLA. test_fused.py has its arithmetic."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from jaxplore.systems.lenia import cpu_kernel, fused, kernel_build
from tests.systems.lenia.call_frame import ASKS_FOR_THE_VERSION, Frame
from tests.systems.lenia.test_fused import needs_a_compiler

pytestmark = [needs_a_compiler, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def test_the_widest_build_that_this_cpu_can_run_is_offered():
    features = set(Path("/proc/cpuinfo").read_text().split())
    runs = [n for n, flags in kernel_build.WIDE.items() if {f[2:] for f in flags} <= features]
    assert cpu_kernel.widths() == sorted([4, *runs], reverse=True)


def test_the_library_needs_no_newer_c_library_than_the_wheels_tag_says():
    versions = re.findall(rb"GLIBC_2\.(\d+)", kernel_build.LIBRARY.read_bytes())
    assert max(map(int, versions), default=0) <= 17


@pytest.mark.whole
def test_every_width_gives_the_same_on_any_cpu_with_no_warning_and_under_the_sanitisers(tmp_path):
    """Without a CPU's flags, a compiler makes wide vectors of narrow ones."""
    flags = "-Og -Wall -Wextra -Werror -Wno-psabi -fno-strict-aliasing -fsanitize=address,undefined"
    compiler = ["cc", *flags.split(), "-fno-sanitize-recover", f"-I{kernel_build.FOLDER}"]

    def call(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    for lanes in 4, 8, 16:
        call(*compiler, f"-DLANES={lanes}", "-c", kernel_build.FOLDER / "fused.c", f"-o{lanes}.o")
    entry = "-isystem", jax.ffi.include_dir(), kernel_build.FOLDER / "fused_call.c"
    call(*compiler, "-c", *entry)
    call(*compiler, Path(__file__).with_name("every_width.c"), "4.o", "8.o", "16.o", "-lm")

    forms = [(1, 16, 16, 1), (1, 48, 96, 2), (3, 128, 96, 3), (2, 32, 256, 1)]
    forms += [form for side in fused.SIDES for form in ((1, side, 32, 1), (1, 32, side, 1))]
    words = [str(number) for form in forms for number in (*form, cpu_kernel.room_for(*form))]
    assert set(call(tmp_path / "a.out", *words).split()) == {b"8", b"16"}


@pytest.mark.parametrize("minor", [1, 99])
def test_a_handler_answers_with_the_version_of_the_xla_that_asks(minor):
    def pointed_to(owner, field):
        getattr(owner, field).contents = (made := getattr(owner, field)._type_())
        return made

    frame = Frame()
    pointed_to(frame, "api").version.minor = minor
    (extension := pointed_to(frame, "extension")).kind = ASKS_FOR_THE_VERSION
    metadata = ctypes.create_string_buffer(64)  # of which Python knows only the start
    extension.metadata = ctypes.cast(metadata, type(extension.metadata))
    ctypes.CDLL(kernel_build.LIBRARY).lenia_updates(ctypes.byref(frame))
    version = extension.metadata.contents.version
    assert (version.major, version.minor) == (0, minor)


REFUSED = """
import ctypes, jax, jaxplore as jx
from jaxplore.systems.lenia import cpu_kernel
from tests.systems.lenia.call_frame import Frame

assert not cpu_kernel.fault()
jax.config.update("jax_num_cpu_devices", 5)  # which fails once JAX has started

@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.POINTER(Frame))
def too_old(frame):
    frame.contents.extension.contents.metadata.contents.version.minor = 0

ctypes.CDLL = lambda path: {"lenia_updates": too_old}
try:
    cpu_kernel._target(cpu_kernel._LIBRARY, 16)
except jx.JaxploreError as error:
    print(error)
print(len(jax.devices()), "devices")
"""


@pytest.mark.whole
def test_a_kernel_that_xla_refuses_does_not_keep_jax_from_starting():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": ""}
    said = subprocess.check_output([sys.executable, "-c", REFUSED], env=environment, text=True)
    assert "refuses Lenia's C kernel: install jaxplore again" in said
    assert said.endswith("5 devices\n")
