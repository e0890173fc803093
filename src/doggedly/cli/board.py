"""The live view: a row for each task, and the spend so far."""

import time

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from doggedly.base.text import Json, one_line, printable
from doggedly.runtime.client import receipt
from doggedly.runtime.run import Event, Run

_COLUMNS = ("state", "role", "attempt", "tests")
_DIFF = {"+": "green", "-": "red"}
_COLOURS = {"done": "green", "failed": "red", "blocked": "red", "planned": "dim"}


class Board:
    """The table of a run's tasks, filled from the `data` of the events that belong to each."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._tasks: dict[str, Json] = {}
        self._running: dict[str | None, Event] = {}
        self._spinner = Spinner("dots")
        self.live = Live(console=Console(stderr=True), get_renderable=self._view, transient=True)

    def note(self, event: Event) -> None:
        self._running.pop(event.task, None)
        if event.kind == "progress":
            self._running[event.task] = event
        elif event.kind == "plan":
            self._tasks = {task: {"state": "planned"} for task in event.data.get("tasks", ())}
        elif event.task:
            shown = {name: event.data[name] for name in _COLUMNS if name in event.data}
            self._tasks[event.task] = self._tasks.get(event.task, {}) | shown

    def print(self, text: str, *, faint: bool) -> None:
        """Print above the table. Lines after the first that start with + or - are coloured as a diff."""
        first, *rest = printable(text).split("\n")
        lines = [Text(first, style="dim" if faint else "")]
        lines += [Text(line, style=_DIFF.get(line[:1], "dim") if faint else "") for line in rest]
        self.live.console.print(Text("\n").join(lines), soft_wrap=True)

    def _view(self) -> Group:
        table = Table("task", *_COLUMNS, box=None, header_style="dim", pad_edge=False)
        rows = [(task, row) for task, row in list(self._tasks.items()) if "state" in row]
        for task, row in rows:
            cells = [task, *(str(row.get(name, "")) for name in _COLUMNS)]
            table.add_row(
                *(Text(one_line(printable(cell))) for cell in cells), style=_COLOURS.get(row["state"])
            )
        self._spinner.text = Text(f"{self.run.id}  {receipt.usage(self.run.usage)}, {self.run.seconds:.0f} s")
        running = [
            Text(f"{one_line(printable(event.message))} {time.time() - event.time:.0f} s", style="dim")
            for event in list(self._running.values())
        ]
        return Group("", table, *running, self._spinner) if rows else Group(*running, self._spinner)
