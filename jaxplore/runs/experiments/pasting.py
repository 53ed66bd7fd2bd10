"""Commands for a person to paste, which work from any directory."""

import shlex
import shutil
import sys
import sysconfig
from pathlib import Path


def on_a_run(own_system: str | None, command: str, folder: Path) -> str:
    """The command `jaxplore COMMAND DIR`. A user's system is named, and imported from here."""
    found = shutil.which("jaxplore")
    is_on_path = found and Path(found).parent == Path(sysconfig.get_path("scripts"))
    program = ["jaxplore"] if is_on_path else [sys.executable, "-m", "jaxplore"]
    words = [*program, command, str(folder.absolute())]
    if own_system:
        return _from_here(shlex.join([*words, "--system", own_system]))
    return shlex.join(words)


def this_script(*more: str) -> str:
    """The command that started this process, with more arguments."""
    return _from_here(shlex.join([sys.executable, *sys.orig_argv[1:], *more]))


def _from_here(command: str) -> str:
    return f"cd {shlex.quote(str(Path.cwd()))} && {command}"
