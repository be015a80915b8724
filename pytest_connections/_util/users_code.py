"""Tells the user's own code from that of libraries."""

import sys
import sysconfig
from functools import cache
from pathlib import Path

_INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})  # Debian's Python, and so Colab's, uses the second


@cache
def is_users_module(name: str) -> bool:
    """Whether a loaded module is the user's: a script, a test, or a package installed from a folder or from git."""
    package = name.partition(".")[0]
    if package == "__main__":
        return True
    if package in ("dspy", "pytest_connections") or package in sys.stdlib_module_names:
        return False
    module = sys.modules.get(name) or sys.modules.get(package)
    if _INSTALL_FOLDERS.isdisjoint(Path(getattr(module, "__file__", None) or "").parts):
        return True
    return any(Path(sysconfig.get_path("purelib")).glob(f"{package}-*.dist-info/direct_url.json"))
