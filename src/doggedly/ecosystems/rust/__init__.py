"""Rust."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from doggedly.base import secrets
from doggedly.base.text import Json
from doggedly.ecosystems.common import ecosystem, programs
from doggedly.ecosystems.common.ecosystem import Cache, Ecosystem, Evidence, PackageManager
from doggedly.ecosystems.common.provision import Provision, peek, user_folder
from doggedly.ecosystems.rust import builds
from doggedly.ecosystems.rust.language import Rust
from doggedly.ecosystems.rust.linters import LINTERS
from doggedly.ecosystems.rust.runner import CargoTest

# The file is shared whole, so a mention of a credential keeps it out, whatever the value looks like.
_CARGO_SECRET = re.compile(r"(?i)token|credential|passw|secret|://[^/\s]*@|^\[env\b", re.MULTILINE)
_TEST_KEYS = (
    *("test.*", "package.autotests", "package.autolib", "profile.test.*", "lib.path"),
    *(f"{table}.{key}" for table in ("lib", "bin.*") for key in ("test", "doctest", "harness")),
    *("profile.dev.debug-assertions", "profile.dev.overflow-checks", "workspace.default-members"),
    "workspace.exclude",
)


def _test_command(provision: Provision) -> str | None:
    """A member of a workspace is tested alone, since the user did not point at the other crates."""
    is_member = any(f"{top}/Cargo.toml".lstrip("/") in provision.tracked for top in provision.folders[1:])
    command = "cargo test" if is_member else "cargo test --workspace"
    return command if "Cargo.toml" in provision.files else None


def _provide(provision: Provision, script: str) -> None:
    """Share the toolchain itself and not rustup, which would want to write and to download."""
    if not provision.has_anywhere("Cargo.toml"):
        return
    rustup = user_folder("RUSTUP_HOME", ".rustup")
    tops = [provision.origin / folder for folder in provision.folders if provision.origin]
    pins = [peek(top / name) for top in tops for name in ("rust-toolchain.toml", "rust-toolchain")]
    settings = "\n".join([os.environ.get("RUSTUP_TOOLCHAIN", ""), *pins, peek(rustup / "settings.toml")])
    wanted = re.findall(r"""(?m)^(?:(?:channel|default_toolchain) *= *["'])?(\w[\w.-]*)["']?\s*$""", settings)
    globs = [f"toolchains/{name}{end}" for name in wanted for end in ("", "-*")]
    installed = [path for glob in globs for path in sorted(rustup.glob(glob))]
    found = programs.locate("cargo", provision.working_folder)
    if installed and not (found and (found[1].resolve().parent.parent / "lib/rustlib").is_dir()):
        provision.share_installation(installed[0])
        provision.path.append(str(installed[0] / "bin"))
        provision.watched.append(installed[0] / "bin")
    else:
        programs.provide(provision, "cargo")
    if "nextest" in script:
        programs.provide(provision, "cargo-nextest")
    cargo = provision.store("cargo", user_folder("CARGO_HOME", ".cargo"))
    provision.share(cargo / "registry")
    provision.share(cargo / "git")
    provision.watch_downloads(_locked_crates(provision, cargo))
    if _provide_cargo_sources(provision, cargo) or (cargo / "registry").is_dir() or provision.downloads:
        provision.variables["CARGO_HOME"] = str(cargo)
    provision.variables["CARGO_NET_OFFLINE"] = "true"
    # Debug information takes a quarter of a build. Every command goes without, so that one cache serves all.
    # Only our own runner can turn it on again for a change that needs it.
    if provision.origin and builds.is_one_call(provision.command):
        settings = "\n".join([script, *provision.given, *provision.inherit])
        if not builds.may_see_debug_info(settings, provision.origin, provision.tracked):
            provision.variables[builds.DEBUG_INFO] = builds.OFF


def _locked_crates(provision: Provision, cargo: Path) -> list[Path]:
    """Find the project's crates among those that Cargo has unpacked. With no lock file, any may be."""
    lock = provision.manifests("Cargo.lock")
    names = set(map("-".join, re.findall(r'(?m)^name = "(.+)"\s+version = "(.+)"', lock)))
    found = [path for path in cargo.glob("registry/src/*/*") if path.name in names or not names]
    return [*found, cargo / "git/checkouts"] if '"git+' in lock or not names else found


def _provide_cargo_sources(provision: Provision, cargo: Path) -> bool:
    """With a mirror or vendored crates, Cargo finds no package without the user's settings."""
    settings = peek(cargo / "config.toml")
    if "[source." not in settings or _CARGO_SECRET.search(settings) or secrets.find(settings, "private"):
        return False
    provision.share(cargo / "config.toml")
    for folder in re.findall(r"""(?m)^(?:directory|local-registry) *= *["'](.+)["']""", settings):
        provision.share(cargo.parent / folder)
        provision.watch_downloads([cargo.parent / folder])
    provision.variables["RUSTC_WRAPPER"] = ""  # such as sccache, whose cache is not in the sandbox
    if "target-dir" in settings:
        provision.variables["CARGO_TARGET_DIR"] = "{tree}/target"
    return True


def _read_manifest(text: str, command: str, checkers: Sequence[str]) -> Json:
    settings = ecosystem.flat_toml(text)
    lints = ("lints.*", "workspace.lints.*") if "clippy" in checkers else ()
    members = settings.get("workspace.members")
    listed = {f"+workspace.members: {name}": True for name in members} if isinstance(members, list) else {}
    found = ecosystem.matching_keys(settings, *_TEST_KEYS, *lints) | listed
    return {f"+{key}" if key == "lib.path" else key: value for key, value in found.items()}


ECOSYSTEM = Ecosystem(
    name="rust",
    languages={".rs": Rust()},
    runners=[CargoTest()],
    project_files=["Cargo.toml"],
    files_to_read=["Cargo.lock"],
    default_commands={Evidence.TOOLCHAIN: _test_command},
    offline_errors="you're using offline mode|--offline was specified",
    provide=_provide,
    own_programs="cargo|rustc|rustdoc",
    lock_files=["Cargo.lock"],
    caches=[Cache("cargo", r"\bcargo ", "target", beside="Cargo.toml", dated=True)],
    download_variables={"CARGO_HOME": "{}/cargo"},
    online_variables={"CARGO_NET_OFFLINE": None},
    installer_variables=r"cargo_\w+",
    test_files=r".*_tests?\.rs|tests\.rs",
    settings_files=["nextest.toml"],
    settings_paths=r"\.cargo/config(?:\.toml)?$",
    settings_readers={"Cargo.toml": _read_manifest},
    checkers={"clippy": ["clippy.toml", ".clippy.toml"]},
    linters=LINTERS,
    package_managers=[
        PackageManager("Cargo.toml", "cargo add {} && cargo fetch", "--dev", "Cargo.toml Cargo.lock")
    ],
)
