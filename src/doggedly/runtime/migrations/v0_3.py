"""Converts what 0.1.0 and 0.2.0 stored for the built-in agents.

0.2.0 carried on the runs of 0.1.0 as they were, under its own version number. So these functions go by
the keys that they find, and leave alone what is in today's form.
"""

import json
import re
from dataclasses import replace

from doggedly.base.text import Json
from doggedly.runtime.migrations.frame import Frame
from doggedly.runtime.storage import records
from doggedly.runtime.storage.backend import Sql

_NEW_INPUTS: dict[str, Json] = {
    "ask": {"docs": []},
    "build": {"service": [], "base": None, "candidates": 1, "lint": True},
    "research": {"embed_all": False},
    "solve": {"candidates": 1},
    "triage": {"subject": "", "fields": {}, "draft": False, "sheet": None, "score": None, "learn": False},
    "verify": {"quick": False},
}
_NEW_SETTINGS: Json = {
    "profile": "auto",
    "role_profiles": {},
    "mutants": 6,
    "mutation_time": None,
    "coverage": True,
    "lint": True,
    "test_jobs": None,
}
_VERDICT: Json = {
    "regressions": {},
    **{key: [] for key in ("gaps", "broken_promises", "changed_behaviour", "removed_tests", "flaky")},
    "coverage": None,
    "mutants": None,
    "not_checked": ["Coverage and mutants, which doggedly 0.1.0 did not measure."],
}
_FINDING: Json = {
    **dict.fromkeys(("file", "message", "test", "old", "new", "function", "source"), ""),
    "line": 0,
    "on_base": False,
}
_REPORT: Json = {
    **{key: [] for key in ("follow_ups", "calculations", "removed", "unread")},
    "title": "",
    "language": "",
    "labels": {},
}
_INTERRUPTED = (
    "You were interrupted, and the files already hold your edits so far. Read them, and repeat none."
)
_BY_TASK = ("red_to_green", "flaky", "flags", "removed_tests")
_ROW = {"priority": "", "would_run": "", "sources": ""}


def _without(values: Json, *keys: str) -> Json:
    return {key: value for key, value in values.items() if key not in keys}


# Inputs and outputs, in the tables and in exports.


def convert_tables(sql: Sql) -> None:
    for key in sql.execute("SELECT id FROM runs").fetchall():
        row = sql.execute("SELECT * FROM runs WHERE id = ?", (key["id"],)).fetchone()
        _convert_setup(sql, dict(row))
        if row["agent"] in _NEW_INPUTS:
            _convert_run(sql, dict(row))
    # `interrupts` converts these, with their checkpoints, when the run is next driven.
    query = "SELECT id, origin FROM runs WHERE id IN (SELECT run_id FROM approvals WHERE kind = 'interrupt')"
    for row in sql.execute(query).fetchall():
        origin = json.loads(row["origin"]) | {"positional_interrupts": True}
        sql.execute("UPDATE runs SET origin = ? WHERE id = ?", (json.dumps(origin), row["id"]))
    query = (
        "SELECT key FROM records WHERE value LIKE ? OR value LIKE ? OR (key LIKE 'name:%' AND value LIKE ?)"
    )
    for row in sql.execute(query, ('{%"paged": %', '{%"broken_promises": %', '{"route": %')).fetchall():
        old = json.loads(
            sql.execute("SELECT value FROM records WHERE key = ?", (row["key"],)).fetchone()["value"]
        )
        new = _ROW | old if row["key"].startswith("name:") else _with_findings(_evidence(old))
        if new != old:
            sql.execute("UPDATE records SET value = ? WHERE key = ?", (json.dumps(new), row["key"]))


def _convert_setup(sql: Sql, row: Json) -> None:
    """Give any run the settings, and a replay the parts of its recording, that came later."""
    origin, settings = json.loads(row["origin"]), _NEW_SETTINGS | json.loads(row["settings"])
    if "replay" in origin:
        new = {"graph": records.put(sql, {"tools": [], "calls": []}), "cancelled": {}}
        origin["replay"] = new | origin["replay"]
    query = "UPDATE runs SET origin = ?, settings = ? WHERE id = ?"
    sql.execute(query, (json.dumps(origin), json.dumps(settings), row["id"]))


def _convert_run(sql: Sql, row: Json) -> None:
    run_id, agent, given = row["id"], row["agent"], json.loads(row["input"])
    request = _input(agent, given)
    start = _values(agent, json.loads(row["turn_input"]))
    output = _output(agent, row | {"output": json.loads(row["output"])})
    sql.execute(
        "UPDATE runs SET input = ?, turn_input = ?, output = ? WHERE id = ?",
        (*map(json.dumps, (request, start, output)), run_id),
    )
    for turn in sql.execute("SELECT * FROM turns WHERE run_id = ?", (run_id,)).fetchall():
        text = json.dumps(_output(agent, {**turn, "id": run_id, "output": json.loads(turn["output"])}))
        sql.execute("UPDATE turns SET output = ? WHERE run_id = ? AND turn = ?", (text, run_id, turn["turn"]))


def convert_export(data: Json) -> Json:
    run, (start, *later) = data["run"], data["turns"]
    if (agent := run["agent"]) not in _NEW_INPUTS:
        return data
    given = start if "desk" in start else start.get("request", run["input"])
    if _NEW_INPUTS[agent] and _NEW_INPUTS[agent].keys().isdisjoint(given):
        data = data | {"agent_version": 1}  # it began in 0.1.0, whichever release finished it
    run = run | {"input": _input(agent, run["input"]), "output": _output(agent, run)}
    return data | {"run": run, "turns": [_values(agent, start), *later]}


def _input(agent: str, given: Json) -> Json:
    """Add the new keys to a run's input. They come last, as lists of runs show the input's first text."""
    return given | _without(_NEW_INPUTS[agent], *given)


def _output(agent: str, run: Json) -> Json:
    if not (old := dict(run["output"])):
        return old
    if agent == "build" and "gaps" not in old:
        tasks = old["tasks"]
        lists = {key: [item for task in tasks for item in task.get(key, ())] for key in _BY_TASK}
        removed = [f"The tester removed or skipped {test}" for test in lists.pop("removed_tests")]
        about = {"base_branch": None, "files": [], "run": run["id"], "failed": run["status"] != "succeeded"}
        old = _VERDICT | lists | {"flags": [*removed, *lists["flags"]]} | about | old
    if agent in ("build", "solve", "verify"):
        return _with_findings(_VERDICT | old)
    if agent == "research":
        sources = [{"name": each["location"]} | each for each in old["sources"]]
        steps = [{"query": each["input"]} | each for each in old["steps"]]
        return _REPORT | old | {"sources": sources, "steps": steps}
    return {"handed_over": 0} | old if "routes" in old else old


def _with_findings(old: Json) -> Json:
    """List a verdict's findings, which were stored only under a key for each kind."""
    if "findings" in old or "broken_promises" not in old:
        return old

    def found(kind: str, effect: str, given: Json, **more: object) -> Json:
        known = given | more
        return {key: known.get(key, empty) for key, empty in _FINDING.items()} | {
            "kind": kind,
            "effect": effect,
        }

    untested = (old["coverage"] or {}).get("untested", {})
    findings = [
        *(
            found("regression", "fails", {}, test=test, message=why)
            for test, why in old["regressions"].items()
        ),
        *(found("broken_promise", "note", each, message=each["why"]) for each in old["broken_promises"]),
        *(found("removed_test", "note", each, message=each["why"]) for each in old["removed_tests"]),
        *(found("changed_behaviour", "note", each) for each in old["changed_behaviour"]),
        *(found("flaky", "note", {}, test=test) for test in old["flaky"]),
        *(found("gap", "unproven", {}, message=text) for text in old["gaps"]),
        *(found("flag", "flag", _placed(text)) for text in old.get("flags", ())),
        *(found("unmeasured", "unmeasured", {}, message=text) for text in old["not_checked"]),
        *(
            found("survivor", "note", each, message=each["description"])
            for each in (old["mutants"] or {}).get("survived", ())
        ),
        *(
            found("not_run", "note", {}, file=path, line=lines[0], message=f"No test runs lines {lines}.")
            for path, lines in untested.items()
        ),
    ]
    return old | {"findings": findings}


def _placed(text: str) -> Json:
    found = re.fullmatch(r"(?s)(.+?):(\d+): (.*)", text)
    return {"file": found[1], "line": int(found[2]), "message": found[3]} if found else {"message": text}


def _evidence(old: Json) -> Json:
    """Convert the record of what a step of `research` found."""

    def named(item: Json) -> Json:
        return item | {"source": {"name": item["source"]["location"]} | item["source"]}

    match old:
        case {"excerpts": [{"source": {"paged": _}}, *_]}:
            old = old | {
                "excerpts": [{"tables": [], "whole": False} | named(each) for each in old["excerpts"]]
            }
    match old:
        case {"claims": [{"source": {"paged": _}}, *_]}:
            old = old | {"claims": [named(each) for each in old["claims"]]}
    return old


# The state of a graph, or the input of a graph or a node.


def _values(agent: str, old: Json) -> Json:
    new = _without(old, "version", "skip_to_coder")
    if "request" in new and "job" not in new:  # the fix loop has a `request` of its own
        new["request"] = _input(agent, _without(new["request"], "version"))
    if "job" in new:
        job = new["job"]
        new["job"] = {"candidates": 1, "more_tests": False, "frozen": job["must_pass"]} | _without(
            job, "version"
        )
        if job.get("version", 1) == 1 and "attempts" in new:
            # A conversation is tied to its system prompt and its tools, and 0.1.0 had others.
            new |= {"coder_conversation": None, "tester_conversation": None}
    if "earlier" in new and "job" in new:
        new = {"after": [], "needs": [], "jobs": 8} | new
    if "started" in new and agent == "build":
        new = {"base_branch": None} | new
    if "tested_by" in new:
        new = {"base_tested_by": new["tested_by"]} | new
    if "specs" in new:
        new = {"succeeded": []} | new
    if "body" in new:
        new = _REPORT | new
    return _desk_values(new) if agent == "triage" else _with_findings(new)


def _desk_values(old: Json) -> Json:
    new = _without(old, "column", "guarded")
    if "column" in old:
        new["layout"] = {"subject": None, "bodies": [[old["column"]]], "fields": {}}
    if "header" in old:
        new = {"known": None, "learn": None} | new
    if "desk" in old:
        new = {"draft": False, "by_meaning": False, "no_router": False} | new
    if "first_run" in old:
        new = {"subject": "", "fields": {}} | new
    return new | {key: _desk_values(old[key]) for key in ("setup", "batch") if old.get(key)}


# Runs that have stopped.


def upgrade_ask(frame: Frame) -> Frame:
    return frame.converted(lambda values: _values("ask", values))


def upgrade_verify(frame: Frame) -> Frame:
    return frame.converted(lambda values: _values("verify", values))


def upgrade_research(frame: Frame) -> Frame:
    return frame.converted(lambda values: _values("research", values))


def upgrade_solve(frame: Frame) -> Frame:
    return _fix_loop(frame, frame.converted(lambda values: _values("solve", values)))


def upgrade_build(frame: Frame) -> Frame:
    new = frame.converted(lambda values: _values("build", values))
    if frame.next == ["receipt"] and not frame.state.get("verdict"):
        return new.enter(
            "judge", new.state, "doggedly 0.1.0 did not judge the whole branch, so that is done now."
        )
    return _fix_loop(frame, new)


def _fix_loop(old: Frame, new: Frame) -> Frame:
    """Upgrade the fix loop. A tester or coder of 0.1.0 starts again from its last commit, with new tools."""
    if "job" not in old.state or old.state["job"].get("version", 1) > 1:
        return new
    began = f"doggedly 0.1.0 began the task `{old.state['job']['name']}`"
    if old.next == ["review"] and "verdict" not in (old.state["evidence"] or {"verdict": None}):
        return new.enter("run_tests", new.state, f"{began}, so it is tested again before its review.")
    # A role that starts again would not know what its MCP tools have done.
    if old.next in (["write"], ["write_tests"]) and old.inner and not old.effects:
        key, role = ("commit", "coder") if old.next == ["write"] else ("draft", "tester")
        last = old.inner[-1]
        commit = (last.state or last.inputs[0])["kit"]["commit"]
        notice = (
            f"{began}. Its {role} starts again from commit {commit[:10]}, and what was spent still counts."
        )
        state = new.state | {key: commit}
        if role == "coder" and commit != old.state[key]:
            state["feedback"] = f"{_INTERRUPTED}\n\n{state['feedback']}".strip()
        return new.enter(old.next[0], state, notice)
    return new


def upgrade_triage(frame: Frame) -> Frame:
    """Upgrade a run of `triage`. A ticket is never started again, because its tools have effects."""
    new = frame.converted(lambda values: _values("triage", values))
    # A true reply that the checks held back would make the model call the tool again.
    worked = {each["name"].partition("(")[0] for each in frame.effects if "result" in (each["outcome"] or ())}
    done = {"succeeded": sorted(worked)}
    if "desk" in frame.state and not frame.state.get("guarded") and not frame.state["batch"]:
        return replace(new, state=new.state | done)
    if "chunk" not in frame.state or frame.state["setup"].get("guarded"):
        return new
    # The router's prompt has changed, so a row that is under way is told its route instead of asking again.
    routes = {
        each.state["about"]: found[1]
        for each in frame.inner
        if (found := re.search("routed to `(.+?)`", each.state.get("system", "")))
    }

    def routed(part: Json) -> Json:
        route = routes.get(f"Row {part['first'] + 1:,}: ")
        return part | {"setup": part["setup"] | done | {"route": route, "handler": route}} if route else part

    return replace(new, inputs=[routed(part) for part in new.inputs])
