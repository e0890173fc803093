"""PHPUnit, through its JUnit XML."""

import posixpath
import re
import shlex

from doggedly.ecosystems.common.junit import REPORT, JUnit
from doggedly.ecosystems.common.provision import Provision
from doggedly.ecosystems.common.runner import Job, Parsed
from doggedly.ecosystems.others import compile_errors
from doggedly.sandbox.environment import Completed

_KEPT = 'for word; do shift; case $word in --stop-on-*) ;; *) set -- "$@" "$word";; esac; done'


class PhpUnit(JUnit):
    name = "phpunit"
    pattern = re.compile(r"(?<![\w.])phpunit(?:\.phar)?(?![\w./=:-])")
    install = "Run `composer install` in the checkout"

    async def execute(self, job: Job) -> Completed:
        names = _filter(job)
        options = f"--log-junit {job.quoted(REPORT)}" + (f" --filter {shlex.quote(names)}" if names else "")
        # The script in `vendor` is called by its path, but finds php on PATH.
        steer = f'case " $*" in *phpunit|*phpunit\\ *|*phpunit.phar*) {_KEPT}; set -- "$@" {options};; esac'
        job.shim("php", f'{steer}\nexec "$real" "$@"')
        job.shim("phpunit", f'{_KEPT}\nPATH=${{PATH#"$here/bin:"}} exec "$real" "$@" {options}')
        return await self.run(job, job.command)

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        return super().read(job, completed) or (compile_errors.read(job) if completed.exit_code else None)


def _filter(job: Job) -> str:
    """A class has the name of its file."""
    found = [re.match(r"(?:.*\.)?(\w+::\w+)", test.partition(" ")[0]) for test in job.select]
    if found and all(found):
        names = [name[1] + r"\b" for name in found if name]
    else:
        stems = [posixpath.basename(file).removesuffix(".php") for file in job.only if file.endswith(".php")]
        names = [f"{re.escape(stem)}::" for stem in stems]
    return rf"/\b(?:{'|'.join(sorted(set(names)))})/" if names else ""


def default_command(provision: Provision) -> str | None:
    if provision.files.isdisjoint(["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"]):
        return None
    return "vendor/bin/phpunit" if (provision.working_folder / "vendor/bin/phpunit").exists() else "phpunit"


def provide_vendor(provision: Provision) -> None:
    """Share Composer's packages."""
    if provision.origin and (top := provision.nearest("composer.json")) is not None:
        provision.share_untracked(provision.origin / top / "vendor")
