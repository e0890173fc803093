"""Go."""

import os
import re
from pathlib import Path

from doggedly.ecosystems.common import programs, shell
from doggedly.ecosystems.common.ecosystem import (
    Cache,
    Ecosystem,
    Evidence,
    PackageManager,
    matching_lines,
)
from doggedly.ecosystems.common.programs import version_numbers
from doggedly.ecosystems.common.provision import Provision, peek
from doggedly.ecosystems.go.language import Go
from doggedly.ecosystems.go.linters import LINTERS
from doggedly.ecosystems.go.reach import reach
from doggedly.ecosystems.go.runner import GoTest

_REPLACED_TEST_LIBRARY = r"^.*(?:testify|go-cmp|gomega|ginkgo|gotest\.tools).*=>.*"


def _test_command(provision: Provision) -> str | None:
    if "go.mod" in provision.files:
        return "go test ./..."
    if "go.work" not in provision.texts:
        return None
    modules = re.findall(r"(?m)^\s*(?:use\s+)?(\.[\w./-]*)\s*(?://.*)?$", provision.texts["go.work"])
    return " ".join(["go test", *(f"{module.rstrip('/')}/..." for module in modules)])


def _provide(provision: Provision, script: str) -> None:
    if not provision.has_anywhere("go.mod"):
        return
    workspace = os.environ.get("GOPATH", "").partition(":")[0] or Path.home() / "go"
    modules = provision.store("go", Path(os.environ.get("GOMODCACHE") or Path(workspace, "pkg", "mod")))
    if modules.is_dir() or provision.downloads:
        provision.share(modules)
        provision.variables["GOMODCACHE"] = str(modules)
        provision.watch_downloads(modules / name for name in _required(provision))
    go = programs.provide(provision, "go", needed=shell.names_program(script, "go"))
    if go and (root := go.parent.parent) and (root / "src/runtime").is_dir():
        provision.share_installation(root)
        if newer := _downloaded_go(provision, root, modules):
            provision.path.append(str(newer / "bin"))
    provision.variables["GOPROXY"] = "off"


def _required(provision: Provision) -> set[str]:
    """Name the folders of the project's modules in the cache, which spells a capital `A` as `!a`."""
    found = re.findall(r'(\w[\w.~/-]*)"?[ \t]+(v\d[\w.+-]*)', provision.manifests("go.mod"))
    return {re.sub("[A-Z]", lambda each: f"!{each[0].lower()}", "@".join(module)) for module in found}


def _downloaded_go(provision: Provision, root: Path, modules: Path) -> Path | None:
    """Find the newer toolchain that go.mod asks for. Left to switch by itself, go would want the network."""
    manifest = peek(provision.working_folder / "go.mod")
    wanted = max(re.findall(r"(?m)^(?:go |toolchain go)([\d.]+)", manifest), key=version_numbers, default="")
    if version_numbers(wanted) <= version_numbers(peek(root / "VERSION").partition("\n")[0]):
        return None
    return next(modules.glob(f"golang.org/toolchain@*-go{wanted}.*"), None)


ECOSYSTEM = Ecosystem(
    name="go",
    languages={".go": Go()},
    runners=[GoTest()],
    reach=reach,
    project_files=["go.mod", "go.work"],
    files_to_read=["go.work", "go.mod"],
    default_commands={Evidence.TOOLCHAIN: _test_command},
    offline_errors="module lookup disabled by GOPROXY=off|toolchain not available",
    provide=_provide,
    lock_files=["go.work", "go.work.sum"],
    caches=[Cache("go", r"(?<![\w.-])(?:go|gotestsum|ginkgo) ", "{tmp}/go-cache", "GOCACHE")],
    download_variables={"GOMODCACHE": "{}/go"},
    online_variables={"GOPROXY": None},
    installer_variables="GO(?:PROXY|PRIVATE|FLAGS|(?:NO)?SUMDB|NOPROXY)",
    test_files=r".*_tests?\.go",
    settings_paths="vendor/.*(?:testify|go-cmp|gomega)/",
    settings_readers={
        "go.mod": matching_lines(rf"{_REPLACED_TEST_LIBRARY}|^ignore\b.*"),
        "go.work": matching_lines(_REPLACED_TEST_LIBRARY),
    },
    checkers={"golangci": [".golangci.*"]},
    linters=LINTERS,
    package_managers=[PackageManager("go.mod", "go mod download && go get {}", writes="go.mod go.sum")],
)
