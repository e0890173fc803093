"""Fresh virtual environments, and their size."""

import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
_INSTALLERS = ("pip", "setuptools", "pkg_resources", "_distutils_hack", "wheel")


def install(folder, requirement):
    """As `pip install` leaves it, bytecode included, with the versions of constraints.txt."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python", "install", "--quiet"]
    subprocess.run([*pip, "--constraint", CHECKOUT / "constraints.txt", requirement], check=True)
    return folder


def size(venv):
    """Bytes in site-packages. Bytecode and pip itself are left out, since they depend on the installer."""
    (site,) = venv.glob("lib/python*/site-packages")
    tops = [top for top in site.iterdir() if top.name.partition("-")[0] not in _INSTALLERS]
    files = [file for top in tops for file in (top, *top.rglob("*")) if file.suffix != ".pyc"]
    return sum(file.stat().st_size for file in files if file.is_file() and not file.is_symlink())
