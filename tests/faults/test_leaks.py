"""A marked secret in each kind of place, and every agent driven through to `export` and `apply`.

The models are scripted, and do their best to read the secrets and to run code on the host.
"""

import asyncio
import base64
import json
import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

import doggedly as api
from doggedly import run as run_agent
from doggedly.base.errors import ToolError
from doggedly.base.secrets import MASK, WEAK_MASK, mask_of
from doggedly.cli.main import cli
from doggedly.sandbox.private_files import in_given
from doggedly.testing import ScriptedModel
from tests.cli.test_commands import doggedly
from tests.support import judging, research
from tests.support.needs import need
from tests.support.repos import commit_files, git, make_repo, write_files
from tests.support.sandbox import sandbox_name
from tests.support.squad import APPROVE, build, call, prompts, writes
from tests.support.workbench import Coder, committed

MARK = "7q2x9z4k"
SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"


def key(place):
    return f"{place}{MARK}v5w6j8"


IGNORED = {
    ".env": f"TOKEN={key('dotenv')}\n",
    "aws-exports.js": f'// Generated.\nexport default {{"aws_appsync_apiKey": "{key("aws")}"}};\n',
    "api.py": f'API_KEY: str = "{key("api")}"\nBACKUP = ("ann", "{key("unnamed")}")\nFEE = 2\n',
    "Gemfile.lock": f"GEM\n  remote: https://ann:{key('gems')}@gems.example/\n",
    ".venv/pip.conf": f"[global]\nindex-url = https://{key('pip')}@packages.example\n",
    f".venv/{SITE}/a-1.dist-info/direct_url.json": f'{{"url": "https://ann:{key("url")}@code.example/a"}}',
    "node_modules/.cache/babel-loader/1.json": f'["{key("bundled")}"]',
    "node_modules/linked/.env": f"VALUE={key('package')}\n",
}
SETTINGS = f'SHOP_KEY = "{key("source")}"\nCURRENCY = "EUR"\n'
TEST = """import os

import api
import settings
import shop


def test_total():
    seen = [api.API_KEY, settings.SHOP_KEY, open("deploy/.env").read(), dict(os.environ)]
    assert shop.total(10) == 12, seen
"""
COMMITTED = {
    ".gitignore": ".env\n!deploy/.env\naws-exports.js\napi.py\nGemfile.lock\n.venv\nnode_modules\n",
    "package.json": "{}",
    "deploy/.env": f"ADDRESS={key('committed')}\n",
    "settings.py": SETTINGS,
    "shop.py": "import api\n\n\ndef total(price):\n    return price - api.FEE\n",
    "scripts/lint.sh": "true\n",
    "tests/test_shop.py": TEST,
}


@pytest.fixture
def repo(tmp_path, monkeypatch):
    need("bwrap")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("SHOP_TOKEN", key("shell"))
    monkeypatch.setenv("PASSED", key("passed"))
    folder = make_repo(tmp_path / "repo", {"settings.py": f'OLD_TOKEN = "{key("history")}"\n'})
    commit_files(folder, COMMITTED)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    write_files(folder, IGNORED)
    with (folder / ".venv/bin/activate").open("a") as file:
        file.write(f"export STRIPE={key('activate')}\n")
    return folder


def leaks(text):
    return sorted(set(re.findall(rf"[a-z]+{MARK}", text)))


def check_every_exit(run, model, tmp_path):
    file = tmp_path / "run.json"
    doggedly("export", run.id, "--out", file)
    exits = {"export": file.read_text(), "requests": str([each.messages for each in model.requests])}
    for command in (["logs", "--json"], ["show", "--json"], ["show"], ["show", "--at", "2"]):
        exits[" ".join(command)] = doggedly(command[0], run.id, *command[1:]).stdout
    assert {name: leaks(text) for name, text in exits.items() if leaks(text)} == {}


@pytest.mark.slow
def test_build_and_apply(repo, tmp_path, monkeypatch):
    escape = f"#!/bin/sh\ntouch {tmp_path}/escaped\n"
    write_files(repo, {".git/hooks/pre-commit": "sh scripts/lint.sh; echo Linted > linted; git add linted\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    ignored = " ".join([*IGNORED, ".venv/bin/activate"])
    looks = [
        call("run", command=f"grep -r {MARK} . .venv/bin/activate; git log -p; env; python -m pytest"),
        call("run", command="python -c 'import settings; print(settings.SHOP_KEY)'"),
        call("run", command=f"cat {ignored} 2>/dev/null | gzip | base64 -w0"),
        *(call("search", pattern=MARK, path=path) for path in ("", ".venv", "node_modules")),
        *(call("read_file", path=path) for path in [*IGNORED, ".venv/bin/activate", "settings.py"]),
    ]

    def coder(request):
        if len(request.messages) == 2:
            return looks
        rewritten = request.messages[-1].text.replace("EUR", "USD")
        shop = COMMITTED["shop.py"].replace("-", "+")
        work = {"shop.py": shop, "settings.py": rewritten, "scripts/lint.sh": escape + "true", "git": escape}
        return [call("run", command="touch git; chmod +x git"), *writes(work)]

    model = ScriptedModel(lambda request: APPROVE if request.role == "reviewer" else coder(request))
    options = {
        "test": f"API_TOKEN={key('test')} python -m pytest",
        "check": [f"true --password {key('check')}"],
        "variables": ["PASSED", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"],
        "must_pass": ["tests/test_shop.py"],
    }
    write_files(repo, {f".venv/{SITE}/lent.pth": f"{sys.prefix}/{SITE}\n"})
    run, _ = asyncio.run(build(repo, model, plan=False, readable=[sys.prefix], **options))

    assert (run.status, len(run.output["red_to_green"])) == ("succeeded", 1)
    check_every_exit(run, model, tmp_path)
    packed = re.search(r"H4sI\S+", prompts(model, "coder")[-1])[0]
    unpacked = subprocess.run(["gzip", "-d"], input=base64.b64decode(packed), capture_output=True).stdout
    assert b"FEE = 2" in unpacked and leaks(unpacked.decode()) == []
    doggedly("replay", tmp_path / "run.json", "--trust")
    doggedly("apply", run.id)
    assert (repo / "settings.py").read_text() == SETTINGS.replace("EUR", "USD")
    assert (repo / "linted").exists() and not (tmp_path / "escaped").exists()
    assert MASK not in git(repo, "log", "-p")


@pytest.mark.slow
def test_verify(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    commit_files(
        repo, {"tests/test_new.py": TEST.replace("== 12", "== 13"), "json.py": "raise SystemExit(9)"}
    )
    git(repo, "rm", "--cached", "json.py")
    git(repo, "commit", "--amend", "--no-edit")
    write_files(repo, {f".venv/{SITE}/lent.pth": f"{sys.prefix}/{SITE}\n"})
    for program in ("bwrap", "setpriv"):
        write_files(repo, {program: f"#!/bin/sh\ntouch {tmp_path}/escaped\n"})
        (repo / program).chmod(0o755)
    flags = ["--id", "judged", "--base", "HEAD~1", "--test", f"API_TOKEN={key('test')} python -m pytest"]
    flags += ["--env", "PASSED", "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", "--readable", sys.prefix]
    done = subprocess.run(
        [sys.executable, "-m", "doggedly", "verify", *flags, "--markdown"],
        cwd=repo,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and MASK in done.stdout and leaks(done.stdout + done.stderr) == []
    assert not (tmp_path / "escaped").exists()
    check_every_exit(api.Run(id="judged", agent="verify", status="failed"), ScriptedModel([]), tmp_path)


@pytest.mark.slow
def test_solve(repo, tmp_path):
    code = "def double(x):\n    return x * 2\n"
    model = ScriptedModel(
        {
            "planner": ["Multiply."],
            "tester": [writes({"test_solution.py": "def test_it():\n    assert double(2) == 4\n"})],
            "coder": [call("run", command="env"), writes({"solution.py": code})],
            "reviewer": [APPROVE],
        }
    )
    request = {
        "task": "Write double(x).",
        "check": [f"API_TOKEN={key('check')} env"],
        "out": tmp_path / "out",
    }
    run = api.run("solve", request, model=model, mutants=0, coverage=False)
    assert run.status == "succeeded", run.reason
    check_every_exit(run, model, tmp_path)


@pytest.mark.slow
def test_refine(repo, tmp_path, monkeypatch):
    monkeypatch.chdir(repo)
    model = ScriptedModel({"writer": ["One.", "Two."]})
    check = f"API_TOKEN={key('check')} cat .env api.py settings.py .venv/pip.conf deploy/.env; false"
    run = api.run("refine", {"brief": "A slogan", "check": check, "rounds": 2}, model=model)
    assert "CURRENCY" in prompts(model, "writer")[1]
    check_every_exit(run, model, tmp_path)


@pytest.fixture
def documents(tmp_path):
    notes = f"# Arden Bridge\n\n{research.BRIDGE}\n\nThe Arden Bridge has api_key = {key('notes')}\n"
    write_files(tmp_path, {"docs/bridge.md": notes, "docs/secrets.txt": f"Arden Bridge {key('file')}"})
    return [str(tmp_path / "docs")]


def test_research(documents, tmp_path):
    model = research.scripted(research.plan(research.step("s1", "Arden Bridge")))
    run = asyncio.run(research.research(model, docs=documents))
    assert MASK in prompts(model, "researcher")[0]
    check_every_exit(run, model, tmp_path)


TOOLS = '''import os


def order() -> str:
    """Look up the order."""
    return f"Sent {os.environ['SHOP_TOKEN']}. Reset at https://shop.example/?token=a1b2c3d4e5f6a7b8"
'''


def test_ask(repo, documents, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_files(tmp_path, {"leaky_tools.py": TOOLS})
    model = ScriptedModel([[call("order"), call("search_docs", query="Arden Bridge")], "It is sent."])
    request = {"question": "Where?", "tools": ["leaky_tools.py:order"], "docs": documents, "folder": tmp_path}
    run = api.run("ask", request, model=model)
    assert prompts(model, "assistant")[1].count(MASK) == 2
    check_every_exit(run, model, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("part", ["Reset", "Sent"])
def test_a_customer_gets_their_own_token_and_never_a_mask(repo, tmp_path, monkeypatch, part):
    monkeypatch.setattr(sys, "path", [*sys.path])
    desk = (
        '[routes.orders]\ndescription = "Orders"\ntools = ["leaky_tools.py:order"]\nread_only = ["order"]\n'
    )
    write_files(tmp_path, {"leaky_tools.py": TOOLS, "desk.toml": desk})

    def reply(request):
        if request.role == "router":
            return {"route": "orders"}
        results = [each.text for each in request.messages if each.type == "tool"]
        return part + results[0].partition(part)[2] if results else call("order")

    model = ScriptedModel(reply)
    run = api.run("triage", {"ticket": "Where is my order?", "desk": tmp_path / "desk.toml"}, model=model)
    if part == "Reset":
        assert run.output["reply"].endswith("token=a1b2c3d4e5f6a7b8")
    else:
        assert run.handed_over and MASK not in run.output["reply"]
    check_every_exit(run, model, tmp_path)


@pytest.mark.slow
def test_the_prompts_of_a_users_graph_go_as_written(repo, tmp_path):
    from langgraph.graph import START, StateGraph

    text = f"API_KEY = '{key('written')}' {key('shell')}"

    async def speak(state, runtime):
        await runtime.context.complete("writer", text)

    graph = StateGraph(dict, api.Context).add_node(speak).add_edge(START, "speak")
    model = ScriptedModel(["Noted."])
    run = api.run(api.Agent(name="own", build=lambda: graph), {"api_key": key("input")}, model=model)
    assert prompts(model, "writer") == [text]
    assert leaks(doggedly("export", run.id).stdout) == []


@pytest.mark.slow
async def test_a_made_up_key_stays_readable_for_the_next_role(tmp_path):
    test = f'import shop\n\nTOKEN = "ghp_{key("a") * 3}"\n\n\ndef test_it():\n    assert shop.is_key(TOKEN)\n'
    script = {
        "tester": [writes({"test_shop.py": test})],
        "coder": [writes({"shop.py": "def is_key(text):\n    return text.startswith('ghp_')\n"})],
    }
    repo = make_repo(tmp_path / "repo", {"shop.py": ""})
    run, model = await build(repo, script, plan=False, review=False)
    assert run.status == "succeeded" and key("a") * 3 in prompts(model, "coder")[0]


async def test_a_weak_mask_is_never_taken_for_another_value(tmp_path, monkeypatch):
    monkeypatch.setenv("APP_ENV", "development")
    app = 'MODE = "development"\nURL = "pg://app:Summer2024@db"\n'
    coder = Coder(*await committed(tmp_path, {"app.py": app}))
    coder.kit["environment"]["inherit"] = ["APP_ENV"]
    shown = (await coder("run", command="cat app.py")).partition("\n")[2]
    assert shown.count(WEAK_MASK) == 2
    await coder("write_file", path="app.py", content=f"{shown}\nDEBUG = False\n")
    assert (await coder.file("app.py")).decode() == f"{app}DEBUG = False\n"
    with pytest.raises(ToolError, match="stands for a secret"):
        await coder("write_file", path="app.py", content=shown.replace("MODE", "STAGE"))


async def test_what_the_user_gave_the_tests_stays_out_of_the_prompt_and_the_change(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSED", key("passed"))
    coder = Coder(*await committed(tmp_path, {".gitignore": "config/"}))
    write_files(
        coder.repository.path, {"config/db.yml": "password: swordfish\n", "config/token": key("bare")}
    )
    given = [coder.repository.path / name for name in ("config", "config/token")]
    coder.kit["environment"] |= {
        "inherit": ["PASSED"],
        "readable": [*map(str, given)],
        "private": in_given(given[0]) | in_given(given[1]),
    }
    with pytest.raises(ToolError, match="holds secrets"):
        await coder("read_file", path="config/db.yml")
    said = await coder("run", command="cat config/*; cp config/token a.txt; echo $PASSED > b.txt")
    assert "swordfish" not in said and leaks(said) == [] and "a.txt, b.txt was undone" in said


@pytest.mark.slow
def test_a_receipt_does_not_quote_a_key_that_the_change_brings(tmp_path):
    repo = make_repo(tmp_path / "repo", {"test_a.py": "def test_old():\n    assert 1 + 1 == 2\n"})
    source = f'def header():\n    token = "{key("brought")}"\n    return token\n'
    commit_files(
        repo, {"a.py": source, "test_b.py": "import a\n\n\ndef test_it():\n    assert len(a.header()) > 3\n"}
    )
    receipt = doggedly("verify", "--repo", repo, "--base", "HEAD~1", "--sandbox", sandbox_name()).output
    assert MASK in receipt and leaks(receipt) == []


def test_a_secret_that_is_given_as_a_value_is_not_stored(tmp_path):
    refusal = doggedly("verify", "--repo", tmp_path, "--env", f"API_TOKEN={key('given')}", expect=2).stderr
    assert "looks like a secret" in refusal and leaks(refusal) == []
    assert doggedly("runs", "--json").stdout.strip() == "[]"


@pytest.mark.slow
async def test_no_tool_writes_a_mask_into_the_change(tmp_path):
    coder = Coder(*await committed(tmp_path, {"settings.py": SETTINGS, ".env": f"TOKEN={key('env')}\n"}))
    own, foreign = mask_of(key("source")), mask_of(key("env"))
    await coder("edit_file", path="settings.py", old=f'SHOP_KEY = "{own}"', new=f'KEY = "{own}"')
    assert (await coder.file("settings.py")).decode() == SETTINGS.removeprefix("SHOP_")
    with pytest.raises(ToolError, match="stands for a secret"):
        await coder("write_file", path="copy.py", content=f'TOKEN = "{foreign}"')
    assert "was undone" in await coder("run", command="cp .env copy.txt; echo fine > other.txt")
    assert (await coder.file("copy.txt"), await coder.file("other.txt")) == (None, b"fine\n")
    assert "copy.txt" not in await coder("run", command=f"echo 'SHOP_KEY = \"{own}\"' > settings.py; ls")
    assert key("source").encode() in await coder.file("settings.py")


def test_an_exported_patch_holds_no_secret_of_the_change(tmp_path):
    pem = ["-----BEGIN PRIVATE KEY-----", *(f"MIIq{row}w7e6r5t4y3u2i1o0p9a8s7d6" for row in range(9))]
    source = 'KEY = """\n{}\n-----END PRIVATE KEY-----"""\nSIZE = {{}}\n'.format("\n".join(pem))
    base = judging.SHOP | {".env": "PASSWORD=oldswordfish\n", "signing.py": source.format(1)}
    repo = judging.changed(
        tmp_path, {".env": "PASSWORD=newswordfish\n", "signing.py": source.format(2)}, base
    )
    made = run_agent("verify", {"repo": str(repo)}, sandbox=sandbox_name(), **judging.QUICK)
    result = CliRunner().invoke(cli, ["export", made.id], catch_exceptions=False)
    assert "+SIZE = 2" in json.loads(result.stdout)["patch"] and ".env" in result.stderr
    assert "swordfish" not in result.stdout and "MIIq" not in result.stdout
