import pytest

from doggedly.ecosystems.common.shell import scripts
from doggedly.git.changes import FileChange
from doggedly.judge import protection
from doggedly.testrun.scripts import follow
from tests.support.workbench import committed


async def test_a_command_is_followed_through_make_npm_and_scripts(tmp_path):
    files = {
        "Makefile": "RUN = sh\ntest:\n\t@$(RUN) go.sh\n\t$(MAKE) test\ndocs:\n\tsh docs.sh\n",
        "go.sh": "npm run unit\nsh go.sh\n",
        "package.json": '{"scripts": {"unit": "node grade.js && eslint .", "build": "node build.js"}}',
    }
    command = (await follow(*await committed(tmp_path, files), "make test")).deciding
    assert {"go.sh", "grade.js"} <= scripts(command).keys()
    assert "eslint" in command
    assert "docs.sh" not in command
    assert "build.js" not in command


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "cd api && make test",
        "make -C api test",
        "make --directory=api",
        "make -Capi test",
        "make -C api visit",
        "make -C api absolute",
        "npm --prefix api test",
        "cd api; c8 npm t",
    ],
)
async def test_a_command_is_followed_into_another_folder(tmp_path, command):
    files = {
        "api/Makefile": "test: lib\n\tsh ci.sh\nlib:\n\tsh compile.sh\n"
        "visit:\n\tcd docs && true\n\tsh ci.sh\nabsolute:\n\t$(CURDIR)/ci.sh\n",
        "api/package.json": '{"scripts": {"test": "sh ci.sh"}}',
        "api/ci.sh": "pytest\n",
    }
    script = await follow(*await committed(tmp_path, files), command)
    assert scripts(script.deciding)["api/ci.sh"] and "pytest" in script.text
    assert "compile.sh" not in script.deciding
    edit = FileChange(path="api/ci.sh", old=b"pytest\n", new=b"true\n")
    assert protection.settings_finding(edit, script.deciding)
