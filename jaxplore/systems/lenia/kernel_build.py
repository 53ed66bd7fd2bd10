"""Compiles the C kernel. The installer runs this file alone, so it imports nothing of the package.

After a change to a C file, build again with `python -m jaxplore.systems.lenia.kernel_build`.
"""

import importlib.util
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FOLDER = Path(__file__).parent
LIBRARY = FOLDER / "fused.bin"
OLDEST_MACOS = "11.0"

FLAGS = ["-O2", "-std=gnu11", "-ffp-contract=fast", "-fno-strict-aliasing", "-Wno-psabi", "-fPIC"]
WIDE = {8: ["-mavx2", "-mfma"], 16: ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq"]}
"""The flags of the builds for x86-64, by their lanes. Every CPU also gets a build of 4 lanes."""


def build(library: Path = LIBRARY) -> None:
    """Compile with `$CC`, or else with `cc`, and replace the library in one step.

    Raises:
        OSError: if there is no such compiler.
        subprocess.CalledProcessError: if it fails.
    """
    compiler = [*shlex.split(os.environ.get("CC") or "cc"), *FLAGS]
    if sys.platform == "darwin":
        compiler += ["-arch", platform.machine(), f"-mmacosx-version-min={OLDEST_MACOS}"]
    wide = WIDE if _can_be_wide(compiler) else {}
    with tempfile.TemporaryDirectory(dir=library.parent) as folder, ThreadPoolExecutor() as pool:

        def compiled(lanes: int) -> str:
            made = f"{folder}/{lanes}.o"
            source = f"-DLANES={lanes}", "-c", str(FOLDER / "fused.c")
            subprocess.run([*compiler, *wide.get(lanes, []), *source, "-o", made], check=True)
            return made

        objects, linked = list(pool.map(compiled, [4, *wide])), Path(folder, library.name)
        entry = [f"-I{_xla_headers()}", str(FOLDER / "fused_call.c")]
        if wide:
            entry.append("-DHAS_WIDE_BUILDS")
        subprocess.run([*compiler, "-shared", *entry, *objects, "-lm", "-o", linked], check=True)
        linked.replace(library)


def _can_be_wide(compiler: list[str]) -> bool:
    """Whether the compiler is for x86-64. On Windows, GCC misaligns wide vectors on the stack."""
    command = [*compiler, "-dM", "-E", "-x", "c", "-"]
    macros = subprocess.run(command, input=b"", stdout=subprocess.PIPE, check=True).stdout.split()
    return b"__x86_64__" in macros and b"_WIN32" not in macros


def _xla_headers() -> Path:
    jaxlib = importlib.util.find_spec("jaxlib")
    assert jaxlib is not None
    return Path(str(jaxlib.origin)).with_name("include")


if __name__ == "__main__":
    build()
