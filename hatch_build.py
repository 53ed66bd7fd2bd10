"""Builds Lenia's C kernel as the package is installed. Without a compiler, JAX does its work."""

import platform
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

ROOT = Path(__file__).parent
KERNEL = runpy.run_path(str(ROOT / "jaxplore/systems/lenia/kernel_build.py"))


class KernelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        library = KERNEL["LIBRARY"]
        library.unlink(missing_ok=True)
        try:
            KERNEL["build"]()
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"Lenia's C kernel was not built, so it is slower: {error}")
            return
        build_data |= {"pure_python": False, "tag": f"py3-none-{platform_tag()}"}
        build_data["artifacts"].append(library.relative_to(ROOT).as_posix())


def platform_tag() -> str:
    """The machines that the kernel loads on, by a name that PyPI takes.

    On macOS it has one architecture, even if this Python has two. On Linux it needs only a few old
    functions of the C library.
    """
    if sys.platform == "darwin":
        return f"macosx_{KERNEL['OLDEST_MACOS'].replace('.', '_')}_{platform.machine()}"
    tags = list(platform_tags())
    return next((tag for tag in tags if tag.startswith(("manylinux_2_17_", "musllinux_"))), tags[0])
