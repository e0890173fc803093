"""JavaScript and TypeScript."""

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from doggedly.base.text import Json
from doggedly.ecosystems.common import ecosystem, programs, shell
from doggedly.ecosystems.common.ecosystem import Ecosystem, Evidence, PackageManager, if_file
from doggedly.ecosystems.common.events import table
from doggedly.ecosystems.common.provision import Provision, user_folder
from doggedly.ecosystems.javascript.components import Component
from doggedly.ecosystems.javascript.language import JavaScript, Tsx, TypeScript
from doggedly.ecosystems.javascript.linters import LINTERS
from doggedly.ecosystems.javascript.reach import reach
from doggedly.ecosystems.javascript.runners import ANY, RUNNERS

_NODE_OFFLINE = {
    "npm_config_update_notifier": "false",
    "npm_config_fetch_retries": "0",
    "COREPACK_ENABLE_NETWORK": "0",
}
# pnpm would fetch the version that the project names. Any version runs a script, and tests have no network.
_ANY_PNPM = {"npm_config_manage_package_manager_versions": "false", "pnpm_config_pm_on_fail": "ignore"}
_YARN_FILES = (".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json", ".yarn/install-state.gz")
_PACKAGE_KEYS = ("jest", "vitest", "mocha", "ava", "tap", "jasmine", "babel", "nyc", "c8", "jest-junit")
_JS_RUNNER = re.compile(r"@?(?:jest|vitest|mocha|ava|tap|tape|jasmine|chai|expect|assert)(?:[-/].*)?")
_PNPM_INSTALL = "corepack pnpm install --frozen-lockfile"
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}


def package_scripts(text: str) -> dict[str, str]:
    """Read the scripts of a package.json."""
    try:
        scripts: Any = json.loads(text)["scripts"]
        return {name: body for name, body in scripts.items() if isinstance(body, str)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def reached_scripts(scripts: Mapping[str, str], names: set[str]) -> dict[str, str]:
    """Find the package scripts of these names, with their hooks and the scripts that they call."""
    reached: dict[str, str] = {}
    waiting = sorted(names)
    while waiting:
        called = waiting.pop(0)
        for name in (name for name in scripts if name not in reached):
            if fnmatchcase(name, called) or name in (f"pre{called}", f"post{called}"):
                reached[name] = scripts[name]
                waiting += sorted(shell.package_scripts(reached[name]))
    return reached


def package_manager(files: Collection[str], folder: str) -> str:
    """Name the tool of the nearest lock file."""
    start = PurePosixPath(folder)
    locks = {**_LOCKS, "package-lock.json": "npm"}
    found = (locks[name] for top in (start, *start.parents) for name in locks if str(top / name) in files)
    return next(found, "npm").split()[0]


def _test_command(provision: Provision) -> str | None:
    """Run the `test` script with the project's package manager, or else with npm, which comes with node."""
    script = package_scripts(provision.texts.get("package.json", "")).get("test")
    if not script or "no test specified" in script:
        return None
    for lock, manager in _LOCKS.items():
        installed = provision.on_host and programs.locate(manager.split()[0], provision.working_folder)
        if installed and provision.nearest(lock) is not None:
            return f"{manager} test"
    return "npm test"


def _provide(provision: Provision, script: str) -> None:
    needed = shell.names_program(script, "node|npm|npx|pnpm|yarn|corepack")
    if not needed and not provision.has_anywhere("package.json"):
        return
    programs.provide(provision, "node", needed=needed)
    cache = user_folder("XDG_CACHE_HOME", ".cache")
    corepack = provision.store("corepack", Path(os.environ.get("COREPACK_HOME") or cache / "node/corepack"))
    if corepack.is_dir() or provision.downloads:
        provision.share(corepack)
        provision.variables["COREPACK_HOME"] = str(corepack)
    if provision.nearest("pnpm-lock.yaml") is not None:
        # Where pnpm keeps itself, and the version of itself that a project asks for.
        pnpm = Path(os.environ.get("PNPM_HOME") or user_folder("XDG_DATA_HOME", ".local/share") / "pnpm")
        provision.share(pnpm / ".tools")
        provision.share(pnpm / "global")
        provision.variables["PNPM_HOME"] = str(pnpm)
        provision.variables |= {f"{name}_config_verify_deps_before_run": "false" for name in ("npm", "pnpm")}
        asked = re.search(r'"packageManager"\s*:\s*"pnpm@([\w.-]+)', provision.texts.get("package.json", ""))
        if asked and not provision.downloads and not any(pnpm.glob(f".tools/*/{asked[1]}")):
            provision.variables |= _ANY_PNPM
    if provision.origin and (top := provision.nearest(".yarnrc.yml")) is not None:
        for name in (*_YARN_FILES, ".yarn/cache", ".yarn/unplugged"):
            provision.share_untracked(provision.origin / top / name, disposable=True)
        berry = provision.store("yarn", user_folder("YARN_GLOBAL_FOLDER", ".yarn/berry"))
        provision.share(berry / "cache")
        provision.watch_downloads([berry / "cache"])
        provision.variables["YARN_GLOBAL_FOLDER"] = str(berry)
    provision.variables |= _NODE_OFFLINE
    _provide_modules(provision)


def _provide_modules(provision: Provision) -> None:
    """Share each package's node_modules. Tools keep caches there, so they take writes."""
    if provision.origin is None:
        return
    own = provision.folders
    packages = sorted(str(Path(file).parent) for file in provision.tracked if file.endswith("/package.json"))
    for package in dict.fromkeys([*own, *packages]):
        modules = provision.origin / package / "node_modules"
        if provision.share_untracked(modules, disposable=True) and package in own:
            provision.path.append(str(modules / ".bin"))


def _read_package(text: str, command: str, checkers: Sequence[str]) -> Json:
    package = table(json.loads(text))
    keys = [*_PACKAGE_KEYS, *(f"{name}{end}" for name in checkers for end in ("", "Config"))]
    settings = {key: package[key] for key in keys if key in package}
    for name, script in reached_scripts(package_scripts(text), {"test"}).items():
        settings[f"+scripts.{name}"] = script.split()
    for name, script in reached_scripts(package_scripts(text), shell.package_scripts(command)).items():
        settings.pop(f"+scripts.{name}", None)
        settings[f"scripts.{name}"] = script.split()
    for key in ("dependencies", "devDependencies", "overrides", "resolutions"):
        for name, version in table(package.get(key)).items():
            if _JS_RUNNER.fullmatch(name) and re.match(r"file:|link:|npm:|\.{0,2}/", str(version)):
                settings[f"{key}.{name}"] = version
    if isinstance(package.get("workspaces"), list):
        settings |= {f"+workspaces: {name}": True for name in package["workspaces"]}
    return settings


def _read_vite(text: str, command: str, checkers: Sequence[str]) -> Json:
    typescript = TypeScript()
    if not typescript.parses(text):
        return {"text, which could not be parsed": text}
    found: Json = {}
    for key, value in typescript.properties(text, ("test", "alias")):
        name = key if shell.mentions(command, "vitest") or key == "test" else f"+{key}"
        found[name] = found.get(name, "") + value
    return found


def _manager(lock: str, add: str, reinstall: str, dev_flag: str = "--save-dev") -> PackageManager:
    writes = lock if lock == "package.json" else f"package.json {lock}"
    return PackageManager(lock, f"{add} {{}}", dev_flag, writes, reinstall)


ECOSYSTEM = Ecosystem(
    name="javascript",
    languages={
        **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), JavaScript()),
        **dict.fromkeys((".ts", ".mts", ".cts"), TypeScript()),
        ".tsx": Tsx(),
        **dict.fromkeys((".vue", ".svelte"), Component()),
    },
    runners=RUNNERS,
    guessed_runners=[ANY],
    reach=reach,
    maps_calls=True,
    project_files=["package.json"],
    files_to_read=["package.json"],
    default_commands={
        Evidence.BUILD_TOOL: _test_command,
        Evidence.TEST_FILES: if_file(r"(?:^|/)test/.*\.[cm]?js$|[._-]test\.[cm]?js$", "node --test"),
        Evidence.SOURCE_FILES: if_file(r"^package\.json$", "node --test"),
    },
    offline_errors="Network access disabled",
    provide=_provide,
    provide_for_image=_provide_modules,
    installed=["node_modules"],
    # Husky would write hooks into .git, which is read-only.
    online_variables={"COREPACK_ENABLE_NETWORK": None, "npm_config_fetch_retries": None, "HUSKY": "0"},
    installer_variables=r"(?:npm_config|yarn|corepack)_\w+",
    test_files=r"(?:.*[._-](?:test|spec|test-d)|test-.*|tests?)\.[cm]?[jt]sx?",
    settings_files=[
        *("jest.config.*", "jest.*.config.*", "jest[.-]setup.*", "setupTests.*", "jest-preset.*"),
        *("vitest.config.*", "vitest.*.config.*", "vitest.workspace.*", "vitest[.-]setup.*", "mocha.opts"),
        *(".mocharc*", "babel.config.*", ".babelrc*", ".swcrc", "ava.config.*", ".taprc", "karma.conf.*"),
        *("jasmine.json", "playwright.config.*", "cypress.config.*", "node.config.json", ".pnp.*js"),
        "bunfig.toml",
    ],
    settings_paths="node_modules/",
    settings_readers={
        "package.json": _read_package,
        "vite.config.*": _read_vite,
        ".npmrc": ecosystem.matching_lines(
            r"^[ \t]*(?:script[-_]shell|node[-_]options|ignore[-_]scripts|if[-_]present)\b.*"
        ),
    },
    checkers={
        "eslint": [".eslintrc*", "eslint.config.*", ".eslintignore"],
        "prettier": [".prettierrc*", "prettier.config.*", ".prettierignore"],
        "biome": ["biome.json*"],
        "tsc": ["tsconfig*.json"],
    },
    linters=LINTERS,
    package_managers=[
        _manager("pnpm-lock.yaml", "pnpm add --ignore-workspace-root-check", _PNPM_INSTALL),
        _manager("yarn.lock", "yarn add", "yarn install --frozen-lockfile", "--dev"),
        _manager("package-lock.json", "npm install --no-audit", "npm ci"),
        _manager("package.json", "npm install --no-audit --no-package-lock", "npm install"),
    ],
)
