"""The user's hooks and signing, which a run leaves until its commits are delivered.

A hook may run the change's own code, which can then rewrite this repository's settings. So once a hook has
started, git runs there only in the sandbox, and the host takes back nothing but a patch and a message.
"""

import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from doggedly.base.disk import disk_errors, get, in_thread, put, remove
from doggedly.base.errors import Broken, Conflict
from doggedly.base.secrets import MASKS, is_secret_variable, masked, without_logins
from doggedly.base.text import clip, one_line, plural, printable
from doggedly.delivery.work import HookSandbox, Refused, Work, read_commit, signs_commits, write_commit
from doggedly.git.checkout import Checkout, name_a_few
from doggedly.git.command import Git, Result, join, quote, split
from doggedly.runtime.run import branch_of
from doggedly.sandbox.environment import Completed

# These describe the user's own repository, name programs of the host or hold credentials.
_NOT_COPIED = (
    *("credential", "http", "url", "include", "includeif", "extensions", "filter", "gpg", "sendemail"),
    *("submodule", "index", "feature", "commit.gpgsign", "core"),
)
_COPIED_FROM_CORE = ("core.whitespace", "core.commentchar", "core.quotepath")

_BEFORE_COMMIT = ("pre-commit", "pre-merge-commit", "commit-msg")
# Where hook managers keep the commands that they run.
_HOOK_MANAGER_FILE = re.compile(
    r"(?:^|/)(?:\.husky/|\.huskyrc|\.pre-commit-config\.|prek\.toml$|\.?lefthook|\.overcommit\.|\.?lint-?staged)"
)
_CANNOT_RUN = (126, 127)
_NEEDS_THE_HOST = re.compile(
    r"(?i)Could not resolve|name resolution|Network is unreachable|EAI_AGAIN|ENOTFOUND|Read-only file system"
    r"|Executable `.*` not found|`pre-commit` not found"
)
_ON_THE_HOST = (
    "Hooks run in the sandbox, without the network, your variables and your other files. If this one needs "
    "those, read the change with `doggedly diff {run}`, since a hook can run its code, and add --host-hooks."
)


@dataclass(frozen=True)
class HookTree:
    """A throwaway repository in which the user's hooks run on a change."""

    folder: Path
    sandbox: HookSandbox | None
    """None if the user has asked for hooks to run on the host."""

    async def run(self, command: str, files: Mapping[str, bytes] | None = None) -> tuple[Completed, bytes]:
        """Run a command with `files` in the folder `$files`, and return what it leaves in `$files/result`."""
        with disk_errors(), tempfile.TemporaryDirectory(dir=self.folder.parent) as name:
            exchange = Path(name)
            for file, content in (files or {}).items():
                put(exchange / file, content)
            command = f"files={shlex.quote(name)}; {command}"
            if self.sandbox:
                done = await self.sandbox.run(command, self.folder, exchange)
            else:
                ran = await Git(self.folder).on_terminal(["/bin/sh", "-c", command])
                done = Completed(
                    exit_code=ran.code, output=(ran.output + ran.errors).decode(errors="replace")
                )
            result = exchange / "result"
            return done, result.read_bytes() if result.is_file() and not result.is_symlink() else b""


@asynccontextmanager
async def hook_tree(
    checkout: Checkout,
    sandbox: HookSandbox | None,
    own: Sequence[Path],
    *,
    branch: str,
    head: str,
    staged: str,
) -> AsyncIterator[HookTree]:
    """Make a HookTree on `branch` at `head`, with `staged` in its index. `own` are hooks and settings."""
    record = checkout.common / "doggedly" / "worktree"
    await _remove_hook_tree(record)  # one that a killed command left
    with disk_errors():
        folder = Path(tempfile.mkdtemp(prefix="doggedly-")).resolve() / checkout.top.name
    try:
        put(record, os.fsencode(folder))
        await _init_repository(
            checkout, folder, sandbox.history if sandbox else checkout.common, head, staged
        )
        put(folder / ".git/refs/heads" / branch, f"{head}\n".encode())
        put(folder / ".git/HEAD", os.fsencode(f"ref: refs/heads/{branch}\n"))
        # On the host a hook gets all that it would in the checkout. The sandbox supplies only packages.
        options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = [] if sandbox else split(await checkout.git("ls-files", *options))
        settings = split(await checkout.git("config", "-z", "--list"))
        if not sandbox:  # or git-lfs would not find the large files that it must push
            own_store = [row.partition("\n")[2] for row in settings if row.startswith("lfs.storage\n")]
            settings.append(f"lfs.storage\n{checkout.common / (own_store or ['lfs'])[-1]}")
        config = _hook_git_config(settings)
        await in_thread(lambda: _add_untracked(checkout, folder, own, ignored, config))
        yield HookTree(folder, sandbox)
    finally:
        await _remove_hook_tree(record)


def path_in_hook_tree(checkout: Checkout, path: Path) -> Path:
    """Return a hook's path as seen from the top of a HookTree."""
    if path.is_relative_to(checkout.common):
        return ".git" / path.relative_to(checkout.common)
    return path.relative_to(checkout.top) if path.is_relative_to(checkout.top) else path


async def _init_repository(
    checkout: Checkout, folder: Path, history: Path | None, head: str, staged: str
) -> None:
    """Create a repository that borrows from `history`, and copy in what that lacks of the two commits."""
    own = folder / ".git"
    put(own / "objects/info/alternates", os.fsencode(history / "objects") if history else b"")
    git = Git(folder).using(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", GIT_CONFIG_COUNT="0")
    await git("init", "--quiet", "--template=", f"--object-format={checkout.algorithm}")
    if history != checkout.common:
        known = [f"^{get(history / 'HEAD').decode().strip()}"] if history else []
        pack = (
            "pack-objects",
            "--revs",
            "--quiet",
            "--window=0",
            "--compression=1",
            ".git/objects/pack/pack",
        )
        if shallow := get(checkout.common / "shallow"):
            put(own / "shallow", shallow)
        source = git.using(
            GIT_ALTERNATE_OBJECT_DIRECTORIES=json.dumps(str(checkout.common / "objects"), ensure_ascii=False)
        )
        for wanted in ([head, staged, *known], [f"{head}^{{tree}}", f"{staged}^{{tree}}"]):
            await source(*pack, feed="".join(f"{name}\n" for name in wanted).encode())
    if history and (shallow := get(history / "shallow")):
        put(own / "shallow", shallow)
    await git("read-tree", "--reset", "-u", staged)
    form = "--format=%(objectname) %(refname)"
    refs = await checkout.git("for-each-ref", form, "refs/heads", "refs/remotes", "refs/tags")
    present = await git("cat-file", "--batch-check=%(objectname) %(rest)", feed=refs)
    put(own / "packed-refs", b"".join(row for row in present.splitlines(True) if b" refs/" in row))
    if history and (history / "refs/replace").is_dir():
        await in_thread(lambda: shutil.copytree(history / "refs/replace", own / "refs/replace"))


def _hook_git_config(rows: Sequence[str]) -> bytes:
    """Write the user's git settings, which hooks read, in the format of a settings file."""
    lines = []
    for key, has_value, value in (row.partition("\n") for row in rows):
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        is_copied = key in _COPIED_FROM_CORE or not {section, key}.intersection(_NOT_COPIED)
        value = without_logins(value)
        if (
            is_copied
            and not is_secret_variable(name, value)
            and name not in ("promisor", "partialclonefilter")
        ):
            heading = f"{section} {quote(subsection)}" if subsection else section
            lines.append(f"[{heading}]\n{name}{f' = {quote(value)}' if has_value else ''}\n")
    return os.fsencode("".join(lines))


def _add_untracked(
    checkout: Checkout, folder: Path, own: Sequence[Path], ignored: Sequence[str], config: bytes
) -> None:
    """Add the files that no commit has, and keep them out of a hook's `git add --all`."""
    added = []
    for source in (file for path in own for file in _files_in(path)):
        if _make_parents(folder, place := path_in_hook_tree(checkout, source)):
            shutil.copy(source, folder / place, follow_symlinks=False)
            added.append(place)
    for place in map(Path, ignored):
        if place.name != "__pycache__" and _make_parents(folder, place):
            (folder / place).symlink_to(checkout.top / place)
            added.append(place)
    patterns = [
        os.fsencode("/" + "".join(f"\\{c}" if c in "*?[\\ " else c for c in str(path))) for path in added
    ]
    put(folder / ".git/info/exclude", b"\n".join([checkout.excluded(), *patterns, b""]))
    put(folder / ".git/config", get(folder / ".git/config") + config)


def _files_in(path: Path) -> Iterator[Path]:
    found = [path] if path.is_file() else sorted(path.rglob("*"))
    return (each for each in found if each.is_file() or each.is_symlink())


def _make_parents(folder: Path, place: Path) -> bool:
    """Make a path's parents.

    Returns False if it exists, or a file or a link is on the way. A link could lead anywhere on the host.
    """
    target = folder / place
    in_the_way = (each.is_symlink() or each.is_file() for each in target.parents if folder in each.parents)
    if place.is_absolute() or os.path.lexists(target) or any(in_the_way):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    return True


async def _remove_hook_tree(record: Path) -> None:
    folder = Path(os.fsdecode(get(record)))
    if folder.parent.name.startswith("doggedly-"):
        await in_thread(lambda: remove(folder.parent))
    record.unlink(missing_ok=True)


@dataclass(frozen=True)
class Hooks:
    checkout: Checkout
    branch: str
    """Where the commits are going, which is the current branch as a hook sees it."""
    folder: Path
    names: frozenset[str]
    own: Sequence[Path] = ()
    """The hooks' folder, and the settings of their manager."""
    sandbox: HookSandbox | None = None

    def tree(self, *, head: str, staged: str) -> AbstractAsyncContextManager[HookTree]:
        return hook_tree(self.checkout, self.sandbox, self.own, branch=self.branch, head=head, staged=staged)

    def command(self, name: str, *args: str) -> str:
        return shlex.join([os.path.join(".", path_in_hook_tree(self.checkout, self.folder / name)), *args])

    def refusal(self, work: Work, name: str, done: Completed, *, what: str, advice: str) -> Exception:
        """Make the error for a failed hook: Refused, or Broken if it seems unable to work in the sandbox."""
        said, hint = _shortened(done.output), _ON_THE_HOST.format(run=work.run_id) * bool(self.sandbox)
        skip = "To go on without hooks, add --no-hooks."
        if name == "pre-push" and re.search(rb"git[ -]lfs", (self.folder / name).read_bytes()):
            advice = skip = "It uploads your Git LFS files, which a push with --no-hooks would leave behind."
        if self.sandbox and (done.exit_code in _CANNOT_RUN or _NEEDS_THE_HOST.search(done.output)):
            install = " If pre-commit has yet to install its hooks, run `pre-commit install-hooks`."
            return Broken(
                f"Nothing was delivered: your {name} hook could not run.\n{said}\n{hint}"
                f"{install * ('pre-commit.log' in said)} {skip}"
            )
        lines = [f"Nothing was delivered: your {name} hook refused {what}.", said, hint, advice]
        return Refused("\n".join(filter(None, lines)))


async def find_hooks(
    checkout: Checkout, work: Work, changed: Sequence[str], used: Sequence[str], *, branch: str
) -> Hooks:
    """Find the commit hooks and those in `used`. A change may not rewrite the hooks that check it."""
    named = split(await checkout.git("config", "-z", "--type=path", "--get-all", "core.hooksPath"))
    named.remove(os.devnull)  # our own
    folder = Path(os.path.normpath(checkout.top / named[-1])) if named else checkout.common / "hooks"
    names = [name for name in (*_BEFORE_COMMIT, *used) if _is_hook(folder, name)]
    if names and not work.hooks:
        work.tell(f"Not running your hooks: {', '.join(names)}.")
    if not names or not work.hooks:
        return Hooks(checkout, branch, folder, frozenset())
    places = [path.resolve() for path in (folder, *(folder / name for name in names))]
    if edited := [
        path
        for path in changed
        if _HOOK_MANAGER_FILE.search(path) or any(map((checkout.top / path).is_relative_to, places))
    ]:
        raise Conflict(
            f"Nothing was delivered: {work.branch} changes your hooks ({name_a_few(edited)}), so they cannot "
            f"check it. Read it with `doggedly diff {work.run_id}`, then add --no-hooks."
        )
    managed = [
        path
        for path in sorted(checkout.top.iterdir())
        if _HOOK_MANAGER_FILE.search(path.name + "/" * path.is_dir())
    ]
    scripts = [place / name for place in (folder, *managed) for name in names]
    scripts += [folder / f"{name}.legacy" for name in names]  # where pre-commit keeps an earlier hook
    files = [path for path in (*scripts, *managed) if path.is_file()]
    sandbox = None if work.hook_sandbox is None else await work.hook_sandbox(folder, files)
    return Hooks(checkout, branch, folder, frozenset(names), [folder, *managed], sandbox)


def _is_hook(folder: Path, name: str) -> bool:
    """Tell whether a hook is active. Husky installs all, but each needs a project's script of its name."""
    is_idle = folder.name == "_" and (folder / "h").is_file() and not (folder.parent / name).is_file()
    return os.access(folder / name, os.X_OK) and not is_idle


async def commit_as_user(
    checkout: Checkout, work: Work, hooks: Hooks, last: str, *, parent: str
) -> dict[str, str]:
    """Takes the commits from `parent` to `last` through the hooks, and signs them. Returns those remade.

    `pre-commit` sees the whole change at once, so that a later commit can mend what it refused.
    """
    ours = branch_of("*")
    # What is on any other branch is someone's history, and is never rewritten.
    others = ("--not", parent, f"--exclude={ours}", "--branches", f"--exclude=*/{ours}", "--remotes")
    names = (await checkout.git.line("rev-list", "--reverse", "--topo-order", last, *others)).split()
    signing = await signs_commits(checkout)
    shared = int(await checkout.git.line("rev-list", "--count", last, f"^{parent}")) - len(names)
    if shared and (signing or hooks.names.intersection(_BEFORE_COMMIT)):
        work.tell(f"Left without your hooks or signature: {plural(shared, 'commit')} of other branches.")
    remade: dict[str, str] = {}
    async with AsyncExitStack() as stack:
        place, tree = None, None
        if names and hooks.names.intersection(_BEFORE_COMMIT):
            place = await stack.enter_async_context(hooks.tree(head=parent, staged=last))
            tree = await _checked_files(checkout, work, hooks, place, parent, last)
        for name in names:
            old = await read_commit(checkout, name)
            new = replace(
                old,
                tree=tree if tree and name == last else old.tree,
                parents=[remade.get(each, each) for each in old.parents],
                message=await _checked_message(work, hooks, place, old.message) if place else old.message,
                signed=old.signed or signing,
            )
            if new != old:
                remade[name] = await write_commit(checkout, replace(new, signed=signing))
    return remade


async def move_run_branch(checkout: Checkout, work: Work, tip: str, remade: str) -> bool:
    """Move the run's branch to the remade commits, unless someone is working on other files there."""
    if work.keep_branch:
        return True
    ref = f"refs/heads/{work.branch}"
    in_use = await checkout.git.line("for-each-ref", "--format=%(worktreepath)", ref)
    if in_use and await checkout.changed(tip, remade):
        return False
    return not (await checkout.git.attempt("update-ref", "-m", "doggedly", ref, remade, tip)).code


async def run_pre_push(work: Work, hooks: Hooks, remote: str, commit: str, pushed: str | None) -> None:
    """Runs `pre-push` with what git would tell it. Run by git, it would see the user's branch and files."""
    if "pre-push" not in hooks.names:
        return
    work.tell("Running your pre-push hook.")
    ref = f"refs/heads/{work.branch}"
    address = without_logins(await hooks.checkout.git.line("remote", "get-url", "--push", "--", remote))
    update = os.fsencode(f"{ref} {commit} {ref} {pushed or '0' * len(commit)}\n")
    async with hooks.tree(head=commit, staged=commit) as place:
        command = hooks.command("pre-push", remote, address)
        done, _ = await place.run(f'{command} <"$files/update"', {"update": update})
    if done.exit_code:
        advice = "To push without your hooks, add --no-hooks."
        raise hooks.refusal(work, "pre-push", done, what="the push", advice=advice)


async def run_post_merge(work: Work, hooks: Hooks, old: str, new: str) -> None:
    """Runs `post-merge`. The change is applied by now, so nothing that goes wrong here is an error."""
    if "post-merge" not in hooks.names:
        return
    if not hooks.sandbox:
        said = output_of(
            await hooks.checkout.git.as_user("hook", "run", "post-merge", "--", "0", hooks=hooks.folder)
        )
        work.tell(said or "Your post-merge hook has run.")
        return
    try:
        async with hooks.tree(head=new, staged=new) as place:
            done, _ = await place.run(f"git update-ref ORIG_HEAD {old}; {hooks.command('post-merge', '0')}")
        said = _shortened(done.output)
    except Broken as error:
        said = str(error)
    work.tell(
        f"{said}\nYour post-merge hook ran on a copy in the sandbox, so it changed nothing here. Once "
        "you have read the change, this runs it in your checkout: git hook run post-merge -- 0".lstrip()
    )


def output_of(result: Result) -> str:
    return _shortened((result.output + result.errors).decode(errors="replace"))


def _shortened(output: str) -> str:
    return clip(masked(printable(output)).strip(), 4000)


async def _checked_files(
    checkout: Checkout, work: Work, hooks: Hooks, place: HookTree, parent: str, last: str
) -> str:
    """Run the pre-commit hooks and return their tree. A formatter that mends files and fails runs again."""
    merging = (await read_commit(checkout, last)).parents[:-1] == [parent]
    ours = set(await checkout.changed(parent, last))
    names = [
        name for name in ("pre-commit", *(["pre-merge-commit"] if merging else [])) if name in hooks.names
    ]
    for name in names:
        work.tell(f"Running your {name} hook.")
        list_edits = 'git ls-files -z --modified >"$files/result"'
        done, edited = await place.run(f"{hooks.command(name)} || {{ code=$?; {list_edits}; exit $code; }}")
        if mended := sorted(ours.intersection(split(edited))):
            stage = 'git update-index --remove -z --stdin <"$files/mended"'
            done, _ = await place.run(f"{stage} && {hooks.command(name)}", {"mended": join(mended)})
        if done.exit_code:
            request = f"The {name} hook refuses this. Mend it. It ends: {_shortened(done.output)[-500:]}"
            advice = f"To go on without hooks, add --no-hooks. {work.send_back(request)}"
            raise hooks.refusal(work, name, done, what="the change", advice=advice)
    tree = await (_with_staged_edits(checkout, work, place, last) if names else checkout.tree_of(last))
    if altered := await checkout.changed(last, tree):
        work.tell(f"Your hooks changed {name_a_few(altered)}. That is now part of the last commit.")
    return tree


async def _with_staged_edits(checkout: Checkout, work: Work, place: HookTree, last: str) -> str:
    """Return the tree of `last` with what the hooks have staged, which comes back as a patch."""
    compare = f"git --no-replace-objects diff-index --cached --binary --full-index {last}"
    done, patch = await place.run(f'{compare} >"$files/result"')
    rows, known = os.fsdecode(patch).split("\n"), place.sandbox and place.sandbox.sandbox.secrets
    added, removed = ("\n".join(row for row in rows if row.startswith(sign)) for sign in "+-")
    is_secret = MASKS.search(added) or (known and known.known_in(added) - known.known_in(removed))
    if done.exit_code or is_secret:
        cause = "they staged a secret, or a mask in place of one" if is_secret else _shortened(done.output)
        raise Broken(
            f"Nothing was delivered, because your hooks' edits cannot be used: {cause}. "
            + _ON_THE_HOST.format(run=work.run_id)
        )
    with disk_errors(), tempfile.TemporaryDirectory(prefix="doggedly-") as folder:
        git = checkout.git.using(GIT_INDEX_FILE=f"{folder}/index")
        await git("read-tree", last)
        await git("apply", "--cached", "--allow-empty", "--whitespace=nowarn", feed=patch)
        return await git.line("write-tree")


async def _checked_message(work: Work, hooks: Hooks, place: HookTree, message: str) -> str:
    if "commit-msg" not in hooks.names:
        return message
    file = ".git/COMMIT_EDITMSG"
    command = (
        f'cp "$files/message" {file} && {hooks.command("commit-msg", file)} && cp {file} "$files/result"'
    )
    done, edited = await place.run(command, {"message": os.fsencode(message)})
    if done.exit_code:
        subject = one_line(message.partition("\n")[0])
        advice = "To deliver the change as one commit in your own words, add --message TEXT."
        raise hooks.refusal(work, "commit-msg", done, what=f'"{subject}"', advice=advice)
    return os.fsdecode(edited)
