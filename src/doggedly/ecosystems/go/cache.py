"""Starting an empty build cache from the user's own, in which the standard library is compiled already."""

import os
import re
import shlex
import sys
from pathlib import Path

from doggedly.ecosystems.common.provision import user_folder
from doggedly.ecosystems.common.runner import Job
from doggedly.sandbox.environment import Environment

# A dry run prints the hash of each step that the project needs, so nothing of another project is copied.
# The hash covers a step's inputs, so no entry can stand in for other code. Results of tests are left out.
# The index of packages is off, since go fails if it cannot store one.
_COPY = r"""
packages=$(go list -m -f '{{.Path}}/...'; go list runtime/coverage)
GOCACHE=$own GODEBUG=gocachehash=1,goindex=0 go test -n $flags $packages 2>&1 |
sed -nE 's,^HASH(\[(build|vet) .*\]:| subkey .* =) (..)([0-9a-f]{62})$,\3/\3\4-a,p' | sort -u | {
  cd "$own" && while read -r entry; do
    [ -f "$entry" ] && read -r _ _ output _ <"$entry" &&
      echo "$entry" && echo "${output%"${output#??}"}/$output-d"
  done
} | sort -u | tar -cf - -C "$own" -T - | tar -xf - --no-same-owner -C "$GOCACHE"
"""
# Only the base's run fills the cache, and it measures nothing. Each measured run would compile this again.
_FOR_COVERAGE = "go build $flags runtime/coverage"
_VARIABLES = ("GOCACHE", "GOMODCACHE", "GOPROXY", "CGO_ENABLED")


async def seed(job: Job) -> None:
    """The user's cache is shown only to `go`, in a command that runs none of the project's code."""
    caches = user_folder("XDG_CACHE_HOME", "Library/Caches" if sys.platform == "darwin" else ".cache")
    own = Path(os.environ.get("GOCACHE") or caches / "go-build")
    is_usable = job.sandbox.name != "container" and own.is_absolute() and own.is_dir()
    given = job.environment
    if "origin" not in given:
        return
    origin = given["origin"]
    variables = {name: value for name, value in given.get("variables", {}).items() if name in _VARIABLES}
    environment = Environment(
        origin=origin,
        cache=given["cache"],
        readable=[*given.get("readable", []), *[str(own)] * is_usable],
        path=[
            each
            for each in given.get("path", [])
            if each[:1] == "/" and not Path(each).is_relative_to(origin)
        ],
        variables=variables | {"GOTOOLCHAIN": "local"},
    )
    flags = " ".join(re.findall(r"(?<= )-(?:race\b|trimpath\b|tags[= ][\w,.]+)", job.script))
    settings = f"own={shlex.quote(str(own))} flags={shlex.quote(flags)}"
    script = f"cd {shlex.quote(f'./{job.folder}')}; {settings}{_COPY * is_usable}\n{_FOR_COVERAGE}"
    await job.sandbox.run(script, job.tree, environment)
