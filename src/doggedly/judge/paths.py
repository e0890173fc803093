"""What a path says about a file's part in testing."""

import re

from doggedly.ecosystems import ECOSYSTEMS, any_of, language_of

_TEST_NAME = re.compile(
    any_of(each.test_files for each in ECOSYSTEMS) + r"|.*\.(?:snap|snapshot|ambr|golden)"
)
_DATA_FOLDERS = {"testdata", "test_data", "test-data", "__fixtures__", "__snapshots__", "test-fixtures"}
_TEST_FOLDERS = {"tests", "__tests__", "__test__", "__mocks__", "unittests", "unit_tests", *_DATA_FOLDERS}
# Deeper down these are usually source: django/test, numpy/testing, an app's fixtures.
_TOP_FOLDERS = {"test", "testing", "spec", "e2e", "fixtures", "snapshots", "cypress", "integration_tests"}
_SHARED_FOLDERS = {"fixtures", "snapshots", "spec"}
_DOCUMENTATION = re.compile(
    r"(?i)\.(?:md|mdx|rst|adoc)$|^(?:docs?|\.github|\.changeset|changelog\.d|news)/"
    r"|(?:^|/)(?:readme|changes|changelog|history|news|authors|contributors|licen[cs]e)(?:\.txt)?$"
)
_AUXILIARY = re.compile(
    r"^_?(?:docs?|examples?|bench(?:es|marks?)?|perf(?:ormance)?|fuzz|demos?|playground)/"
    r"|^(?:setup|noxfile)\.py$|(?:^|/)(?:\.|build\.rs$)|\.(?:conf(?:ig)?|stories)\.(?:[cm]?[jt]sx?|py)$"
)
_BUILD_SETTINGS = re.compile(
    r"(?i)\.(?:lockb?|toml|ini|cfg|mod|sum|work|in|mk|cmake|typed|pyi)$"
    r"|(?:^|/)(?:\w*makefile|justfile|gemfile|cmakelists\.txt|(?:docker|container)file[\w.-]*"
    r"|[\w.-]*requirements[\w.-]*\.txt|package(?:-lock)?\.json|pnpm-[\w-]+\.yaml|[jt]sconfig[\w.]*\.json"
    r"|(?:scripts|ci|hack)/.*\.(?:ba)?sh)$"
)
# Programs that doggedly cannot read. A change to other kinds of file alone is not proven either.
_OTHER_SOURCE = re.compile(
    r"(?i)\.(?:[ch](?:pp|xx|\+\+)?|cc|hh|cuh?|mm?|s|asm|pyx|pxd|pxi|java|kts?|scala|groovy|clj[sc]?|cs|fsx?|vb"
    r"|swift|dart|rb|erb|php|p[lm]|lua|r|jl|exs?|[eh]rl|hs|mli?|elm|res|zig|nim|cr|d|v|sv|vhd|f(?:or|\d\d)?"
    r"|pas|ad[abs]|lisp|el|scm|rkt|tcl|sol|(?:ba|z|k)?sh|fish|ps1|bat|cmd|awk|sql|proto|astro|coffee|gleam"
    r"|mojo|y|l|pegjs|glsl|wgsl|wat|wasm|so|jar|node|pyc)$"
)
_WORKSPACES = {"packages", "apps", "libs", "crates", "services"}
_SPECIFICATIONS = (".md", ".rst", ".yaml", ".yml", ".json", ".proto")


def is_test(path: str) -> bool:
    """A test, or the fixtures, helpers, mocks or snapshots of tests."""
    return in_test_folder(path) or has_test_name(path)


def has_test_name(path: str) -> bool:
    return bool(_TEST_NAME.fullmatch(path.rpartition("/")[2])) or path == "test.py"


def in_shared_folder(path: str) -> bool:
    """In a folder whose name is used for tests' data and for the product's alike."""
    folders = path.split("/")[:-1]
    rest = "/".join(part for part in path.split("/") if part not in _SHARED_FOLDERS)
    return not _SHARED_FOLDERS.isdisjoint(folders) and not in_test_folder(rest)


def is_documentation(path: str) -> bool:
    return bool(_DOCUMENTATION.search(path))


def is_auxiliary(path: str) -> bool:
    """Code that a project keeps beside its product, and that no suite is expected to run."""
    return bool(_AUXILIARY.search(path))


def is_build_settings(path: str) -> bool:
    return bool(_BUILD_SETTINGS.search(path))


def is_source(path: str, content: bytes) -> bool:
    """Tell a program from what it only reads: tables, text, pictures, styles and templates."""
    return bool(language_of(path) or _OTHER_SOURCE.search(path)) or content.startswith(b"#!")


def in_test_folder(path: str) -> bool:
    *folders, name = path.split("/")
    if _TEST_FOLDERS.intersection(folder.lower() for folder in folders):
        return True
    if folders[:1] == ["spec"] and len(folders) == 1 and name.endswith(_SPECIFICATIONS):
        return False
    tops = folders[:1] + (folders[2:3] if folders and folders[0] in _WORKSPACES else [])
    if _TOP_FOLDERS.intersection(tops):
        return True
    return "/src/test/" in f"/{path}" or ("test" in folders and not name.endswith((".py", ".pyi", ".go")))


def is_test_data(path: str) -> bool:
    """Read by tests rather than run as one."""
    folders = set(path.split("/")[:-1])
    return is_test(path) and bool(folders & {"data", "fixtures", "cases", "samples", *_DATA_FOLDERS})
