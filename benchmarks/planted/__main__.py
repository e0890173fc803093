"""`build` against mini-swe-agent, with one model, on bugs planted in real packages.

    python -m benchmarks.planted --model provider:name --mini VENV --work DIR

It downloads with pip, and needs bubblewrap. Run it again to carry on where it stopped.
"""

import argparse
import asyncio
import fcntl
import shutil
import sys
import time
from pathlib import Path

from benchmarks.planted import bugs, packages, results
from benchmarks.planted.relay import Relay
from benchmarks.planted.tools import TOOLS, Turn
from doggedly.base.errors import DoggedlyError, ProviderError
from doggedly.base.settings import Settings
from doggedly.models.names import PROVIDERS, parse_name, resolve_endpoint
from doggedly.models.opening import open_model
from tests.support.repos import git, make_repo

MINI = "2.4.6"


async def find_model(options):
    """Its name, its endpoint and its window."""
    name, settings = parse_name(options.model), Settings(base_url=options.base_url, window=options.window)
    if not PROVIDERS[name.provider].url:
        raise DoggedlyError(f"The peer cannot call {name}. Serve it, and name it as ollama: or openai:.")
    model = open_model(options.model, settings)
    try:
        return name, resolve_endpoint(name.provider, settings), (await model.info()).window
    finally:
        await model.close()


async def prepare(options):
    options.work.mkdir(parents=True, exist_ok=True)
    with (options.work / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        packages.install(options.work)
        planted = await bugs.load(options.work, options.seed, options.count)
    chosen = [bug for bug in planted if not options.bug or any(word in bug.id for word in options.bug)]
    if not chosen:
        raise DoggedlyError(f"--bug matches none of: {', '.join(bug.id for bug in planted)}.")
    return chosen


async def attempt(tool, bug, options, name, endpoint, window):
    """Records the result. Returns False when there is none, because the tool never had its chance."""
    folder = options.work / "runs" / str(name).replace("/", "-").replace(":", "-") / tool / bug.id
    shutil.rmtree(folder, ignore_errors=True)
    repo = make_repo(folder / "repo", bug.files(options.work))  # one commit, which has the bug in it
    git(repo, "add", "--all", "--force")  # a release may hold files that its own .gitignore names
    git(repo, "commit", "--amend", "--no-edit")
    turn = Turn(
        bug=bug,
        folder=folder,
        venv=options.work / "venv",
        mini=options.mini,
        model=name,
        official=endpoint.official,
        window=window,
        effort=options.effort,
        profile=options.profile,
        reply_tokens=min(options.reply_tokens, window // 2),
        seconds=options.seconds,
        relay=Relay(name.provider, endpoint, folder / "calls.jsonl", options.tokens),
    )
    started = time.monotonic()
    result = await TOOLS[tool](turn)
    seconds = round(time.monotonic() - started, 1)
    if turn.relay.outage or not result.started:
        cause = turn.relay.outage or "It made no call"
        print(f"{tool} {bug.id}: not counted. {cause}. See {folder}/transcript.txt", file=sys.stderr)
        return False
    row = {"tool": tool, "model": str(name), "bug": bug.id, "claimed": result.claimed}
    row |= await bugs.judge(bug, result.files, options.work) | {"ending": result.ending, "seconds": seconds}
    row |= {key: getattr(turn.relay, key) for key in ("calls", "input_tokens", "output_tokens")}
    row |= {"spent": turn.relay.allowance.spent, "token_cap": options.tokens, "time_limit": turn.seconds}
    row |= {"reply_tokens": turn.reply_tokens, "window": window, "effort": turn.effort}
    row |= {"profile": turn.profile} if tool == "doggedly" else {}
    results.append(options.work / "results.jsonl", row)
    print(f"{tool} {bug.id}: {results.describe(row)}", file=sys.stderr)
    return True


async def main(options):
    chosen = await prepare(options)
    if options.list:
        for bug in chosen:
            print(
                f"{bug.id}, line {bug.mutation.line}\n-{bug.mutation.old}\n+{bug.mutation.new}\n{bug.goal}\n"
            )
        return 0
    file, name = options.work / "results.jsonl", str(parse_name(options.model))
    done = {} if options.again else results.read(file, name, options.tokens)
    todo = [(tool, bug) for bug in chosen for tool in options.tools if (tool, bug.id) not in done]
    counted = []
    if todo and not options.report:
        model, slots = await find_model(options), asyncio.Semaphore(options.jobs)

        async def in_turn(tool, bug):
            async with slots:
                return await attempt(tool, bug, options, *model)

        counted = await asyncio.gather(*(in_turn(*each) for each in todo))
    table = results.report(results.read(file, name, options.tokens), TOOLS, chosen)
    print(f"{name}, seed {options.seed}, {options.tokens:,} tokens a bug\n\n{table}")
    return int(not all(counted))


def positive(text):
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def parse():
    def path(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--model", metavar="PROVIDER:NAME")
    add("--base-url", metavar="URL")
    add("--mini", type=path, metavar="VENV", help=f"a virtual environment with mini-swe-agent=={MINI}")
    add("--work", type=path, metavar="DIR", required=True, help="for downloads, results and transcripts")
    add("--seed", type=int, default=0, help="0 is the reported set; odd seeds share no line with it")
    add("--count", type=positive, default=8)
    add("--tool", action="append", choices=TOOLS, help="repeatable (default: the first two)")
    add("--jobs", type=positive, default=1, help="runs at once")
    add("--tokens", type=positive, default=6000, help="for one tool on one bug (default: 6000)")
    add("--seconds", type=positive, default=3600, help="for one tool on one bug (default: 3600)")
    add("--reply-tokens", type=positive, default=1024, help="default: 1024; a model that thinks needs more")
    add("--window", type=positive, help="for both tools (default: what doggedly would choose)")
    add("--effort", choices=("none", "low", "medium", "high"), help="of reasoning, for both tools")
    add("--profile", choices=("auto", "weak", "strong"), default="auto", help="for doggedly")
    add("--bug", action="append", metavar="WORD", help="only the bugs whose ids hold it; repeatable")
    add("--again", action="store_true", help="also run what has a result, and replace it")
    add("--list", action="store_true", help="show the bugs, and run no tool")
    add("--report", action="store_true", help="show the results so far, and run no tool")
    options = parser.parse_args()
    options.tools = list(dict.fromkeys(options.tool or list(TOOLS)[:2]))
    if not (options.model or options.list):
        parser.error("give --model provider:name")
    has_mini = options.mini and any(options.mini.glob(f"lib/*/site-packages/mini_swe_agent-{MINI}.dist-info"))
    if options.tools != ["doggedly"] and not (has_mini or options.list or options.report):
        parser.error(f"give --mini a virtual environment that has mini-swe-agent=={MINI}, or --tool doggedly")
    return options


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(main(parse())))
    except (DoggedlyError, ProviderError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
