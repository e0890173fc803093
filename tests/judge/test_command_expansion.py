from doggedly.judge.command_expansion import expand
from doggedly.testrun.shell import scripts
from tests.support.workbench import committed


async def test_a_command_is_followed_through_make_npm_and_scripts(tmp_path):
    files = {
        "Makefile": "RUN = sh\ntest:\n\t@$(RUN) go.sh\n\t$(MAKE) test\ndocs:\n\tsh docs.sh\n",
        "go.sh": "npm run unit\nsh go.sh\n",
        "package.json": '{"scripts": {"unit": "node grade.js && eslint .", "build": "node build.js"}}',
    }
    command = await expand(*await committed(tmp_path, files), "make test")
    assert {"go.sh", "grade.js"} <= scripts(command).keys()
    assert "eslint" in command
    assert "docs.sh" not in command
    assert "build.js" not in command
