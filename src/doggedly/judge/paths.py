"""What a path says about a file's part in testing."""

import re

from doggedly.base.encoding import is_binary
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
    r"^(?:docs?|_?examples?|bench(?:es|marks?)?|perf(?:ormance)?|fuzz)/|^(?:setup|noxfile)\.py$"
    r"|(?:^|/)(?:\.|build\.rs$)|\.(?:config|stories)\.[cm]?[jt]sx?$"
)
# Any other kind of file is taken for source, so that an unknown language is not let through unmeasured.
_BUILD_SETTINGS = re.compile(
    r"(?i)\.(?:lockb?|toml|ini|cfg|conf|mod|sum|work|in|mk|cmake|typed|nix|example|sample|pyi)$"
    r"|(?:^|/)(?:\w*makefile|justfile|gemfile|cmakelists\.txt|(?:docker|container)file[\w.-]*|[\w.-]*requirements"
    r"[\w.-]*|package(?:-lock)?\.json|pnpm-[\w-]+\.yaml|[jt]sconfig[\w.]*\.json|(?:scripts|ci|hack)/.*\.(?:ba)?sh)$"
)
_DATA = re.compile(
    r"(?i)\.(?:json[cl5]?|ya?ml|xml|[ct]sv|txt|text|properties|pot?|ftl|pem|svg|[1-9]|cff|ipynb|log|map"
    r"|s?css|sass|less|html?|j2|jinja2?|tm?pl|hbs|ejs|njk|mustache|webmanifest)$"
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


def is_data(path: str, content: bytes) -> bool:
    """Tables, text, pictures, styles and templates: a program reads them, and does not run them."""
    if "." not in path.rpartition("/")[2]:
        return not content.startswith(b"#!")
    is_picture_or_like = is_binary(content) and not path.endswith((".so", ".wasm", ".jar", ".node", ".pyc"))
    return bool(_DATA.search(path)) or (is_picture_or_like and not language_of(path))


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
