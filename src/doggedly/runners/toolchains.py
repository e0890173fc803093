"""Finding node, Go and Rust and their packages on the host. Files that may hold credentials stay hidden."""

import os
import re
import shutil
from pathlib import Path

from doggedly.runners.provision import Provision, peek


def provide_node(provision: Provision) -> None:
    if node := _program("node", "include/node"):
        for part in ("bin", "lib/node_modules", "include"):
            provision.share(node / part)
        provision.path.append(str(node / "bin"))
    provision.variables |= {"npm_config_update_notifier": "false"}


def provide_node_modules(provision: Provision) -> None:
    """The top's, and those of a workspace's packages."""
    if provision.origin is None:
        return
    manifests = sorted(file for file in provision.tracked if file.rpartition("/")[2] == "package.json")
    for manifest in dict.fromkeys(["package.json", *manifests]):
        modules = (provision.origin / manifest).with_name("node_modules")
        if provision.share_untracked(modules):
            provision.watched += [modules / name for name in (".package-lock.json", ".modules.yaml")]
            if manifest == "package.json":
                provision.path.append(str(modules / ".bin"))


def provide_go(provision: Provision) -> None:
    if root := _program("go", "src/runtime"):
        provision.share_installation(root)
        provision.path.append(str(root / "bin"))
        provision.watched.append(root / "VERSION")
    workspace = os.environ.get("GOPATH", "").partition(":")[0] or Path.home() / "go"
    modules = Path(os.environ.get("GOMODCACHE") or Path(workspace, "pkg", "mod"))
    if "GOMODCACHE" not in provision.variables and modules.is_dir():
        provision.share(modules)
        provision.variables["GOMODCACHE"] = str(modules)
    provision.variables["GOPROXY"] = "off"


def provide_rust(provision: Provision) -> None:
    """The toolchain itself and not rustup, which would want to write and to download."""
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    pins = [peek(provision.origin / n) for n in ("rust-toolchain.toml", "rust-toolchain") if provision.origin]
    settings = "\n".join([os.environ.get("RUSTUP_TOOLCHAIN", ""), *pins, peek(rustup / "settings.toml")])
    wanted = re.findall(r"""(?m)^(?:(?:channel|default_toolchain) *= *["'])?(\w[\w.-]*)["']?\s*$""", settings)
    installed = [
        p for name in wanted for end in ("", "-*") for p in sorted(rustup.glob(f"toolchains/{name}{end}"))
    ]
    if toolchain := next(iter(installed), None) or _program("cargo", "lib/rustlib"):
        provision.share_installation(toolchain)
        provision.path.append(str(toolchain / "bin"))
        provision.watched.append(toolchain / "bin")
    cargo = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    if "CARGO_HOME" not in provision.variables and (cargo / "registry").is_dir():
        provision.share(cargo / "registry")
        provision.share(cargo / "git")
        provision.variables["CARGO_HOME"] = str(cargo)
    provision.variables["CARGO_NET_OFFLINE"] = "true"


def provide_uv(provision: Provision) -> None:
    if found := shutil.which("uv"):
        provision.share(Path(found))
        provision.path.append(str(Path(found).parent))
    provision.variables["UV_NO_SYNC"] = "1"


def _program(name: str, landmark: str) -> Path | None:
    """The installation that a program on PATH belongs to, known by a folder that it must have."""
    found = shutil.which(name)
    prefix = Path(found).resolve().parent.parent if found and os.path.isabs(found) else None
    return prefix if prefix and (prefix / landmark).exists() else None
