"""Makes the README the first page of the site."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File


def on_files(files: Any, config: Any) -> Any:
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    page = re.sub(r'(\]\(|src=")docs/', r"\1", readme)
    files.append(File.generated(config, "index.md", content=page))
    return files
