"""Why the worker benchmark's model server was asked for the same reply more than once."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

# How long a worker may need to store a reply that has left the server, or to send a request on waking.
INSTANT = 1.0

IN_FLIGHT = "in flight at a fault"
JUST_ANSWERED = f"answered under {INSTANT:.0f} s before a fault"
DATABASE_AWAY = "still waiting for Postgres at a fault"
SLOW = f"its worker took over {INSTANT:.0f} s to store or send it, around a fault"
EVICTED = "its run was taken from a living worker, which had missed its heartbeats"
UNKNOWN = "for no known cause"
CAUSES = (IN_FLIGHT, JUST_ANSWERED, DATABASE_AWAY, SLOW, EVICTED, UNKNOWN)
EXPECTED = {IN_FLIGHT, JUST_ANSWERED}


@dataclass
class Fault:
    kind: str
    worker: str
    time: float
    runs: set[str]
    woke: float | None = None


@dataclass(frozen=True, kw_only=True)
class History:
    faults: list[Fault]
    outage: tuple[float, float]
    """When Postgres was away."""
    starts: dict[str, list[float]]
    """When each run was started, and started again."""
    unstored: dict[str, int]
    """How many calls of each run the ledger noted as sent, and never got a reply for."""

    def repeats(self, calls):
        """Counts each request beyond the first for one reply, and prints those that were not expected."""
        groups, found = defaultdict(list), Counter()
        for call in sorted(calls, key=lambda call: call.start):
            groups[call.run, call.identity].append(call)
        wasted = Counter(run for (run, _), group in groups.items() for _ in group[1:])
        for (run, _), group in groups.items():
            causes = sorted(filter(None, map(self._excuse, group)), key=CAUSES.index)[: len(group) - 1]
            others = [(call, again) for call, again in pairwise(group) if not self._excuse(call)]
            for call, again in others[: len(group) - 1 - len(causes)]:
                # With fewer notes than wasted calls, a reply was stored and then asked for again.
                causes.append(self._cause(call, again) if self.unstored[run] >= wasted[run] else UNKNOWN)
                later = [round(fault.time - call.end, 1) for fault in self._faults_of(call)]
                print(f"  {run} repeated a call: {causes[-1]}. Faults came {later} s after the reply.")
            found.update(causes)
        return found

    def _excuse(self, call):
        for fault in (fault for fault in self.faults if fault.worker == call.worker):
            waking = fault.woke and fault.woke <= call.start <= fault.woke + INSTANT
            if waking or call.start - INSTANT <= fault.time <= call.end:
                return IN_FLIGHT
            if call.end < fault.time <= call.end + INSTANT:
                return JUST_ANSWERED
        return None

    def _cause(self, call, again):
        down, up = self.outage
        for fault in self._faults_of(call):
            if call.end < fault.time < again.start:
                return DATABASE_AWAY if call.end <= up and down <= fault.time else SLOW
        restarted = any(call.start < at < again.start for at in self.starts[call.run])
        # A request that was noted before a freeze leaves on waking, after its successor's.
        if not restarted and any(fault.time < call.start for fault in self._faults_of(again)):
            return SLOW if call.worker != again.worker else UNKNOWN
        return EVICTED if call.worker != again.worker else UNKNOWN

    def _faults_of(self, call):
        return [fault for fault in self.faults if fault.worker == call.worker and call.run in fault.runs]
