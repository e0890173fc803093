"""A scripted 50-step research run through the real command line, with faults and kills."""

import re
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager

from tests.support.forking import Command
from tests.support.research import first_lines, plan, step
from tests.support.servers import Fail, ModelServer
from tests.support.sites import Page, Site

STEPS = 50
WIDTH = 10


class LongPlan:
    """Five waves of ten fetches. With `faults`, one page in ten and one model call in ten fail once."""

    def __init__(self, *, delay=0, faults=True):
        self.delay, self.faults = delay, faults
        self.fetches, self.reads = Counter(), Counter()
        self._lock = threading.Lock()

    @contextmanager
    def serving(self):
        pages = {f"/{number}": self._page for number in range(STEPS)}
        with Site(pages) as self.site, ModelServer(self._reply) as self.model:
            yield self

    def start(self, name, *flags):
        source = ["--url", f"{self.site.url}/0", "--allow-host", self.site.host, "--max-steps", str(STEPS)]
        model = ["--model", "ollama:scripted", "--base-url", self.model.url, "--planner", "model"]
        return command("research", "How long are the bridges?", "--id", name, *source, *model, *flags)

    def killed_at(self, name, points):
        """The final run, and how many requests were made for steps that had finished before a kill."""
        process, marks = self.start(name), []
        for point in points:
            while len(self.reads) < point and process.running:
                time.sleep(0.005)
            process.signal(signal.SIGKILL)
            assert process.wait() == -signal.SIGKILL
            (logs := command("logs", name)).wait()
            finished = re.findall(r'"id": "s(\d+)", "status": "succeeded"', logs.out)
            marks.append({int(number): self._requests(int(number)) for number in finished})
            process = command("resume", name)
        process.wait()
        repeats = sum(self._requests(number) - count for mark in marks for number, count in mark.items())
        return process.json, [len(mark) for mark in marks], repeats

    def _requests(self, number):
        return self.fetches[number] + self.reads[number]

    def _fails(self, counter, number, unlucky):
        with self._lock:
            counter[number] += 1
            return self.faults and number % 10 == unlucky and counter[number] == 1

    def _page(self, visit):
        number = int(visit.path[1:])
        status = 503 if self._fails(self.fetches, number, 3) else 200
        return Page(f"Bridge {number} is {100 + number} metres long.", status, delay=self.delay)

    def _reply(self, seen):
        fields = seen.schema["properties"]
        if "steps" in fields:
            after = [[f"s{n - WIDTH}"] if n >= WIDTH else [] for n in range(STEPS)]
            return plan(
                *(step(f"s{n}", f"{self.site.url}/{n}", *after[n], tool="fetch_url") for n in range(STEPS))
            )
        if "findings" not in fields:
            return {"answer": {"text": "Bridge 0 is 100 metres long.", "claims": [1]}}
        number = int(re.search(r"Bridge (\d+) is", seen.last)[1])
        return Fail(503) if self._fails(self.reads, number, 7) else first_lines(seen.last)


def command(*arguments):
    return Command(*arguments, "--json")
