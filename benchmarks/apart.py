"""Calling a function in a process of its own, for its own devices, flags, compiler and memory."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.trial import find


def call(function: str, environment: Iterable[tuple[str, str]] = (), **arguments: Any) -> Any:
    """`function(**arguments)`, both ways as JSON. Unless told where, it has a new, empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        command = sys.executable, "-m", __name__, function, json.dumps(arguments), result
        variables = os.environ | {"XDG_CACHE_HOME": folder} | dict(environment)
        variables.pop("JAX_COMPILATION_CACHE_DIR", None)
        subprocess.run(command, env=variables, stdout=sys.__stderr__, check=True)
        return json.loads(result.read_text())


if __name__ == "__main__":
    name, given, out = sys.argv[1:]
    Path(out).write_text(json.dumps(find(name)(**json.loads(given))))
