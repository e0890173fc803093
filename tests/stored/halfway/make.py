"""Stores the scenes with a release's source: python -m tests.stored.halfway.make VERSION SOURCE_FOLDER

Never run it twice for one release.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.stored import archive
from tests.stored.halfway import scenes
from tests.support.repos import make_repo, write_files


def play(folder, source, **variables):
    write_files(folder, scenes.FILES)
    make_repo(folder / "repo", {})
    variables |= {"PATH": os.environ["PATH"], "PYTHONPATH": source, "VIRTUAL_ENV": sys.prefix}
    variables |= {"DOGGEDLY_HOME": str(folder / "home"), "DOGGEDLY_CONFIG": os.devnull, "HOME": str(folder)}
    variables |= {"DOGGEDLY_VARIABLES": "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"}
    subprocess.run([sys.executable, scenes.__file__], cwd=folder, env=variables, check=True)


def main(version, source):
    with tempfile.TemporaryDirectory() as temporary:
        play(folder := Path(temporary).resolve(), source)
        archive.pack(folder, Path(__file__).with_name(f"{version}.runs.gz"))
        exports = {name: json.loads((folder / f"{name}.json").read_text()) for name in scenes.EXPORTED}
        text = json.dumps(archive.without_paths(exports, folder))
    Path(__file__).with_name(f"{version}.exports.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
