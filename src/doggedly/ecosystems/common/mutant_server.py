"""A test runner that starts once and then tries one mutant after another.

It is only a faster way to the same result. Whatever it cannot do exactly as a separate run of the edited code
would, it declines, and the mutant gets that separate run.

We talk to it through two files in the job's exchange folder, to which each side only appends. We open both
before it starts, since no path is safe to follow while untrusted code runs. Each line of `requests` asks for
one trial. The answer, in `answers`, is any text and then the line `@doggedly ENDING`. The ending is `ran`,
`declined`, or `timeout` if the trial used up its processor time.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from doggedly.ecosystems.common.language import Mutant
from doggedly.ecosystems.common.runner import Job, Parsed
from doggedly.sandbox.environment import Completed

REQUESTS, ANSWERS = "requests", "answers"
MANY_FILES = 10
"""With this many test files, loading only the likeliest first saves time."""


class Edit(NamedTuple):
    """A mutant of one file."""

    file: str
    source: str
    """The file's text, with `\\n` for its line ends. The mutant's offsets count its characters."""
    mutant: Mutant
    data: bytes
    """The whole file with the mutant in it."""
    runs_on_load: bool
    """Coverage saw it run outside any test, or cannot tell."""


class Trial(NamedTuple):
    """A run of some tests, which stops at the first failed assertion. It goes on after a crash."""

    edit: Edit | None
    """None for a control. Its code has no mutant but is edited on disk, since some tests fail on any edit."""
    tests: dict[str, str]
    """The file of each test, by its id. Those that are likeliest to fail come first."""
    seconds: int
    """The processor time after which it is taken for an endless loop. A server may allow it to each test."""
    on_load: bool = False
    """Of a control: it is for mutants with `runs_on_load`, which a server may run in another way."""


class MutantServer(Protocol):
    async def serve(self) -> Completed:
        """Run the job's command so that it answers requests. The caller cancels it."""

    def request(self, trial: Trial) -> str | None:
        """Write the line that asks for a trial, without its line end, or return None to decline."""

    def read(self, trial: Trial, answer: str) -> Parsed | None:
        """Parse an answer that ended with `ran`, or return None to decline. It must read no file."""


@runtime_checkable
class ServesMutants(Protocol):
    """A runner that has a server."""

    def mutant_server(self, job: Job, edits: Sequence[Edit]) -> MutantServer | None:
        """`edits` are those that will probably be asked for, for a server that builds them in beforehand.

        This runs in a thread, and may write to the job's tree and its exchange folder.
        """
