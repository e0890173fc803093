"""RSpec, Minitest and test-unit. The work is done by the Ruby files in `inside/`."""

import os
import re
import shlex
from pathlib import Path

from doggedly.ecosystems.common import events, programs
from doggedly.ecosystems.common.junit import JUnit
from doggedly.ecosystems.common.provision import Provision, peek
from doggedly.ecosystems.common.runner import Job, Parsed
from doggedly.sandbox.environment import Completed


class RSpec:
    name = "rspec"
    pattern = re.compile(r"(?<![\w.-])(?:rspec|rake spec)(?![\w./=:-])")
    install = "Run `bundle install` in the checkout"
    measure = None

    async def execute(self, job: Job) -> Completed:
        _install(job, self.name)
        ours = shlex.join(["--require", str(job.exchange / "_doggedly" / "rspec_reporter.rb")])
        return await job.execute(prelude=f'export SPEC_OPTS="$SPEC_OPTS "{shlex.quote(ours)}')

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        return events.read(job)


class Minitest(JUnit):
    """Also test-unit. A Rake task may turn out to run neither."""

    name = "minitest"
    pattern = re.compile(r"(?<![\w.-])(?:(?:rake|rails) test\b|ruby -I ?(?:lib:)?test\b)")
    install = "Run `bundle install` in the checkout"

    async def execute(self, job: Job) -> Completed:
        _install(job, self.name)
        # RUBYOPT cannot hold a path with a space.
        library = f'RUBYLIB="${{RUBYLIB:+$RUBYLIB:}}"{job.quoted("")}'
        prelude = f'export {library} RUBYOPT="$RUBYOPT -r_doggedly/minitest_reporter"'
        return await self.run(job, job.command, prelude)

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        return events.read(job) or super().read(job, completed)


def _install(job: Job, runner: str) -> None:
    events.install(job, runner)
    (job.exchange / "only").write_text("\0".join(job.test_files()), encoding="utf-8")
    (job.exchange / "select").write_text("\0".join(job.select), encoding="utf-8")


def default_command(provision: Provision) -> str | None:
    rspec = provision.has(r"^spec/.*_spec\.rb$")
    if not rspec and not provision.has(r"^test/(?:.*_test|(?:.*/)?test_[^/]*)\.rb$"):
        return None
    if "bin/rails" in provision.files and not rspec:
        return "bin/rails test"
    locked = "Gemfile.lock" in provision.files or (provision.working_folder / "Gemfile.lock").exists()
    return ("bundle exec " if locked else "") + ("rspec" if rspec else "rake test")


def provide(provision: Provision) -> None:
    programs.provide(provision, "ruby", needed=True)
    given = [Path(p) for name in ("GEM_HOME", "GEM_PATH") for p in os.environ.get(name, "").split(":") if p]
    users = [path for top in (".gem", ".local/share/gem") for path in (Path.home() / top).glob("ruby/*")]
    for folder in [Path("/var/lib/gems"), *given, *sorted(users)]:
        for part in ("gems", "specifications", "extensions", "bundler", "bin", "[0-9]*"):
            for path in sorted(folder.glob(part)):  # not the folder itself: ~/.gem holds credentials
                provision.share(path)
                provision.watched.append(path)
    if given or users:
        provision.variables["GEM_PATH"] = "".join(f"{folder}:" for folder in [*given, *sorted(users)])
    named = re.search(r"""BUNDLE_PATH: *["']?([^"'\n]+)""", peek(provision.working_folder / ".bundle/config"))
    if provision.downloads:
        provision.variables["BUNDLE_PATH"] = str(provision.downloads / "gems")
    elif named and provision.share_untracked(bundle := provision.working_folder / named[1]):
        provision.variables["BUNDLE_PATH"] = str(bundle)
