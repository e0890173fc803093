"""Finding each language's toolchain and packages on the host. Files that may hold credentials stay hidden."""

import os
import re
from pathlib import Path

from doggedly.base import secrets
from doggedly.ecosystems.common import programs
from doggedly.ecosystems.common.provision import Provision, peek

_NODE_OFFLINE = {
    "npm_config_update_notifier": "false",
    "npm_config_fetch_retries": "0",
    "COREPACK_ENABLE_NETWORK": "0",
}
_YARN_FILES = (".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json", ".yarn/install-state.gz")
# The file is shared whole, so a mention of a credential keeps it out, whatever the value looks like.
_CARGO_SECRET = re.compile(r"(?i)token|credential|passw|secret|://[^/\s]*@|^\[env\b", re.MULTILINE)


def provide_node(provision: Provision, *, needed: bool) -> None:
    programs.provide(provision, "node", needed=needed)
    cache = _folder("XDG_CACHE_HOME", ".cache")
    corepack = provision.store("corepack", Path(os.environ.get("COREPACK_HOME") or cache / "node/corepack"))
    if corepack.is_dir() or provision.downloads:
        provision.share(corepack)
        provision.variables["COREPACK_HOME"] = str(corepack)
    if provision.nearest("pnpm-lock.yaml") is not None:
        # Where pnpm keeps itself, and the version of itself that a project asks for.
        pnpm = Path(os.environ.get("PNPM_HOME") or _folder("XDG_DATA_HOME", ".local/share") / "pnpm")
        provision.share(pnpm / ".tools")
        provision.share(pnpm / "global")
        provision.variables["PNPM_HOME"] = str(pnpm)
        provision.variables |= {f"{name}_config_verify_deps_before_run": "false" for name in ("npm", "pnpm")}
    if provision.origin and (top := provision.nearest(".yarnrc.yml")) is not None:
        for name in (*_YARN_FILES, ".yarn/cache", ".yarn/unplugged"):
            provision.share_untracked(provision.origin / top / name, disposable=True)
        berry = provision.store("yarn", _folder("YARN_GLOBAL_FOLDER", ".yarn/berry"))
        provision.share(berry / "cache")
        provision.variables["YARN_GLOBAL_FOLDER"] = str(berry)
    provision.variables |= _NODE_OFFLINE


def provide_node_modules(provision: Provision) -> None:
    """The top's, and those of a workspace's packages. Tools keep caches in them, so they take writes."""
    if provision.origin is None:
        return
    own = provision.folders
    packages = sorted(str(Path(file).parent) for file in provision.tracked if file.endswith("/package.json"))
    for package in dict.fromkeys([*own, *packages]):
        modules = provision.origin / package / "node_modules"
        if provision.share_untracked(modules, disposable=True):
            provision.watched += [modules / name for name in (".package-lock.json", ".modules.yaml")]
            if package in own:
                provision.path.append(str(modules / ".bin"))


def provide_go(provision: Provision, *, needed: bool) -> None:
    workspace = os.environ.get("GOPATH", "").partition(":")[0] or Path.home() / "go"
    modules = provision.store("go", Path(os.environ.get("GOMODCACHE") or Path(workspace, "pkg", "mod")))
    if modules.is_dir() or provision.downloads:
        provision.share(modules)
        provision.variables["GOMODCACHE"] = str(modules)
    go = programs.provide(provision, "go", needed=needed)
    if go and (root := go.parent.parent) and (root / "src/runtime").is_dir():
        provision.share_installation(root)
        if newer := _downloaded_go(provision, root, modules):
            provision.path.append(str(newer / "bin"))
    provision.variables["GOPROXY"] = "off"


def _downloaded_go(provision: Provision, root: Path, modules: Path) -> Path | None:
    """The one that go switches to for this module. It would want the network to check it first."""

    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)]

    manifest = peek(provision.working_folder / "go.mod")
    wanted = max(re.findall(r"(?m)^(?:go |toolchain go)([\d.]+)", manifest), key=numbers, default="")
    if numbers(wanted) <= numbers(peek(root / "VERSION").partition("\n")[0]):
        return None
    return next(modules.glob(f"golang.org/toolchain@*-go{wanted}.*"), None)


def provide_rust(provision: Provision) -> None:
    """The toolchain itself and not rustup, which would want to write and to download."""
    rustup = _folder("RUSTUP_HOME", ".rustup")
    tops = [provision.origin / folder for folder in provision.folders if provision.origin]
    pins = [peek(top / name) for top in tops for name in ("rust-toolchain.toml", "rust-toolchain")]
    settings = "\n".join([os.environ.get("RUSTUP_TOOLCHAIN", ""), *pins, peek(rustup / "settings.toml")])
    wanted = re.findall(r"""(?m)^(?:(?:channel|default_toolchain) *= *["'])?(\w[\w.-]*)["']?\s*$""", settings)
    installed = [
        p for name in wanted for end in ("", "-*") for p in sorted(rustup.glob(f"toolchains/{name}{end}"))
    ]
    found = programs.locate("cargo", provision.working_folder)
    if installed and not (found and (found[1].resolve().parent.parent / "lib/rustlib").is_dir()):
        provision.share_installation(installed[0])
        provision.path.append(str(installed[0] / "bin"))
        provision.watched.append(installed[0] / "bin")
    else:
        programs.provide(provision, "cargo")
    cargo = provision.store("cargo", _folder("CARGO_HOME", ".cargo"))
    provision.share(cargo / "registry")
    provision.share(cargo / "git")
    if _provide_cargo_sources(provision, cargo) or (cargo / "registry").is_dir() or provision.downloads:
        provision.variables["CARGO_HOME"] = str(cargo)
    provision.variables["CARGO_NET_OFFLINE"] = "true"


def _provide_cargo_sources(provision: Provision, cargo: Path) -> bool:
    """With a mirror or vendored crates, Cargo finds no package without the user's settings."""
    settings = peek(cargo / "config.toml")
    if "[source." not in settings or _CARGO_SECRET.search(settings) or secrets.find(settings, "private"):
        return False
    provision.share(cargo / "config.toml")
    for folder in re.findall(r"""(?m)^(?:directory|local-registry) *= *["'](.+)["']""", settings):
        provision.share(cargo.parent / folder)
    provision.variables["RUSTC_WRAPPER"] = ""  # such as sccache, whose cache is not in the sandbox
    if "target-dir" in settings:
        provision.variables["CARGO_TARGET_DIR"] = "{tree}/target"
    return True


def provide_java(provision: Provision, script: str) -> None:
    programs.provide(provision, "java", needed=True)
    if (java := Path(os.environ.get("JAVA_HOME", ""), "bin/java")).is_absolute() and java.exists():
        programs.share(provision, java)
        provision.variables["JAVA_HOME"] = str(java.parent.parent)
    if "mvn" in script:
        named = re.search(r"<localRepository>\s*(/[^<]*?)\s*<", peek(Path.home() / ".m2/settings.xml"))
        repository = provision.store("maven", Path(named[1]) if named else Path.home() / ".m2/repository")
        provision.share(repository)
        # Maven notes which mirror each file came from, and settings.xml, which names mirrors, is hidden.
        untracked = "-Daether.enhancedLocalRepository.trackingFilename=doggedly.repositories"
        provision.variables["MAVEN_OPTS"] = f"-Dmaven.repo.local={repository} {untracked}"
    if "gradle" in script:
        gradle = provision.store("gradle", _folder("GRADLE_USER_HOME", ".gradle"))
        if (gradle / "caches/modules-2").is_dir():
            provision.share(gradle / "caches/modules-2")
            provision.variables["GRADLE_RO_DEP_CACHE"] = str(gradle / "caches")
    for tool in ("mvn", "gradle"):
        if tool in script and (unpacked := wrapped(provision, tool)):
            programs.share(provision, unpacked)
            provision.path.append(str(unpacked.parent))


def wrapped(provision: Provision, tool: str) -> Path | None:
    """The program that ./mvnw or ./gradlew has downloaded. The wrapper itself would want to write."""
    if tool == "mvn":
        settings, home = ".mvn/wrapper/maven-wrapper.properties", _folder("MAVEN_USER_HOME", ".m2")
    else:
        settings = "gradle/wrapper/gradle-wrapper.properties"
        home = provision.store("gradle", _folder("GRADLE_USER_HOME", ".gradle"))
    top = provision.nearest(settings)
    text = peek(provision.origin / top / settings) if provision.origin and top is not None else ""
    named = re.search(r"(?m)^distributionUrl *=.*/(\w[\w.-]*?)(-bin|-all)?\.zip", text)
    folders = [f"{named[1]}{end}" for end in (named[2] or "", "")] if named else []
    places = [f"wrapper/dists/{name}/{depth}/bin/{tool}" for name in folders for depth in ("*", "*/*")]
    return next((path for place in places for path in sorted(home.glob(place))), None)


def provide_ruby(provision: Provision) -> None:
    programs.provide(provision, "ruby", needed=True)
    given = [Path(p) for name in ("GEM_HOME", "GEM_PATH") for p in os.environ.get(name, "").split(":") if p]
    users = [path for top in (".gem", ".local/share/gem") for path in (Path.home() / top).glob("ruby/*")]
    for folder in [Path("/var/lib/gems"), *given, *sorted(users)]:
        for part in ("gems", "specifications", "extensions", "bundler", "bin", "[0-9]*"):
            for path in sorted(folder.glob(part)):  # not the folder itself: ~/.gem holds credentials
                provision.share(path)
    if given or users:
        provision.variables["GEM_PATH"] = "".join(f"{folder}:" for folder in [*given, *sorted(users)])
    named = re.search(r"""BUNDLE_PATH: *["']?([^"'\n]+)""", peek(provision.working_folder / ".bundle/config"))
    if provision.downloads:
        provision.variables["BUNDLE_PATH"] = str(provision.downloads / "gems")
    elif named and provision.share_untracked(bundle := provision.working_folder / named[1]):
        provision.variables["BUNDLE_PATH"] = str(bundle)


def provide_php(provision: Provision) -> None:
    programs.provide(provision, "php", needed=True)
    provide_vendor(provision)


def provide_vendor(provision: Provision) -> None:
    """Composer's packages."""
    if provision.origin and (top := provision.nearest("composer.json")) is not None:
        provision.share_untracked(provision.origin / top / "vendor")


def provide_compilers(provision: Provision) -> None:
    for variable, default in (("CC", "cc"), ("CXX", "c++")):
        chosen = os.environ.get(variable, "")
        if os.path.isabs(chosen) and os.path.isfile(chosen):
            programs.share(provision, Path(chosen))
        elif "/" in chosen or not programs.provide(provision, chosen or default):
            continue
        if chosen:
            provision.variables[variable] = chosen
    for tool in ("make", "ninja"):
        programs.provide(provision, tool)


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)
