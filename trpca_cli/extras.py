"""Libraries that only some fields need, and the command that installs them."""

import json
import shlex
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from trpca_cli.errors import NotApplicableError


def install_command(extra: str) -> str:
    """By the project's path: it is on no package index, where its name could be a stranger's package."""
    from urllib.request import url2pathname  # Slow to import.

    origin = json.loads(metadata.distribution("trpca-run").read_text("direct_url.json") or "{}")
    address = urlsplit(origin.get("url", ""))
    path = Path(url2pathname(address.path))
    if address.scheme != "file" or not path.exists():
        return f"pip install '.[{extra}]', in the project's folder"
    editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
    return shlex.join(["pip", "install", *editable, f"{path}[{extra}]"])


def needs(extra: str) -> str:
    return f"needs the extra '{extra}'. Install it with: {install_command(extra)}"


def require(module: str, extra: str, subject: str = "this") -> None:
    """Refuse `subject`, in one line, unless `module` is installed. The module is not imported."""
    if find_spec(module) is None:
        raise NotApplicableError(f"{subject} {needs(extra)}")
