import os
import sys

# `python -m` puts the current folder first, where a change under judgement may have a `json.py` of its own.
if sys.path[0] == os.getcwd():
    del sys.path[0]

from doggedly.cli.main import main

main()
