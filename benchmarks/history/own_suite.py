"""What the project's own test command costs with no doggedly and no sandbox, in a clone of the checkout."""

import os
import shutil
import subprocess

from benchmarks.history.commits import git
from benchmarks.verifying import timed

_TIMEOUT = 1800


class OwnSuite:
    def __init__(self, checkout, folder):
        self._clone, self._warm = folder / "clone", False
        git(checkout, "clone", "--quiet", "--shared", ".", self._clone)
        programs = [self._clone / "node_modules/.bin"]
        for name in filter(None, git(checkout, "ls-files", "-z", "--others", "--directory").split("\0")):
            programs += self._borrow(checkout / name, self._clone / name)
        self._environment = os.environ | {
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
            # An editable install would otherwise import the checkout's code, and not the commit's.
            "PYTHONPATH": os.pathsep.join([str(self._clone / "src"), str(self._clone)]),
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
            "GOFLAGS": f"{os.environ.get('GOFLAGS', '')} -count=1",  # or Go may print an earlier result
        }

    @staticmethod
    def _borrow(untracked, place):
        """Gives the clone a file or folder that git does not track. Returns the folders to add to PATH."""
        if (untracked / "pyvenv.cfg").exists():
            return [untracked / "bin"]
        place.parent.mkdir(parents=True, exist_ok=True)
        if untracked.name == "node_modules":
            # A link for each package, so that the caches which tools write beside them land in the clone.
            place.mkdir()
            for package in untracked.iterdir():
                if package.name in (".bin", ".pnpm") or not package.name.startswith("."):
                    (place / package.name).symlink_to(package)
        elif untracked.is_file():  # such as a generated _version.py
            shutil.copy(untracked, place)
        return []

    def run(self, commit, command):
        """Its exit code and Cost. As for a developer, the caches are those that the run before it left."""
        if not self._warm:
            self._run(f"{commit}^", command)
            self._warm = True
        return self._run(commit, command)

    def _run(self, commit, command):
        git(self._clone, "checkout", "--quiet", "--force", "--detach", commit)
        try:
            done, cost = timed(command, shell=True, cwd=self._clone, env=self._environment, timeout=_TIMEOUT)
        except subprocess.TimeoutExpired:
            return None, None
        return done.returncode, cost
