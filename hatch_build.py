"""Builds Lenia's C kernel as the package is installed. Without a compiler, JAX does its work."""

import importlib.util
import os
import shlex
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = Path("jaxplore/systems/lenia/fused.c")
LIBRARY = SOURCE.with_suffix(".bin")
FLAGS = ["-O2", "-std=gnu11", "-ffp-contract=fast", "-fno-strict-aliasing", "-Wno-psabi"]


class KernelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        (root / LIBRARY).unlink(missing_ok=True)
        headers = Path(importlib.util.find_spec("jaxlib").origin).with_name("include")
        compiler = shlex.split(os.environ.get("CC", "cc"))
        command = [*compiler, *FLAGS, "-shared", "-fPIC", f"-I{headers}", SOURCE, "-lm"]
        try:
            subprocess.run([*command, "-o", LIBRARY], cwd=root, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"Lenia's C kernel was not built, so it is slower: {error}")
            return
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data |= {"pure_python": False, "tag": f"py3-none-{platform}"}
        build_data["artifacts"].append(LIBRARY.as_posix())
