"""One small run of each agent, with a point at which it waits. The fixtures beside this file hold them."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from doggedly import Client
from doggedly.testing import ScriptedModel
from tests.support import research
from tests.support.repos import write_files
from tests.support.squad import APPROVE, CALC, call, code, spec, task, writes

SHOP = Path(__file__).parents[2] / "examples" / "shop"
REFUND = call("issue_refund", order_id=1001, amount=5)


@dataclass(frozen=True)
class Scene:
    request: dict
    before: dict
    """The replies up to the wait."""
    after: dict
    """Those from an approval to the end."""
    settings: dict = field(default_factory=dict)


def furnish(folder):
    """The files that the scenes name, but for the repository's history."""
    shutil.copytree(SHOP, folder / "shop", ignore=shutil.ignore_patterns("*.db", "__pycache__"))
    write_files(folder / "repo", CALC)
    (folder / "docs").mkdir()
    research.write_docs(folder / "docs")


def scenes(folder):
    doubling = 'def double(x):\n    """\n    >>> double(2)\n    4\n    """'
    kit = {"tools": ["shop:issue_refund"], "approve": ["issue_refund"], "folder": folder / "shop"}
    return {
        "build": Scene(
            {"goal": "Extend the calculator.", "repo": folder / "repo", "test": "python -m pytest"},
            {"planner": [{"tasks": [task("one")]}], "tester": [writes(spec("one"))]},
            {"coder": [writes(code("one"))], "reviewer": [APPROVE]},
            {"yes": True, "max_calls": 2},
        ),
        "solve": Scene(
            {"task": doubling},
            {"planner": ["Multiply."], "coder": [writes({"solution.py": "def double(x):\n    return x\n"})]},
            {
                "coder": [writes({"solution.py": "def double(x):\n    return 2 * x\n"})],
                "tester": [call("finish", summary="The example is enough.")],
            },
            {"max_calls": 1},
        ),
        "ask": Scene(
            {"question": "Refund 5 euros.", **kit}, {"assistant": [REFUND]}, {"assistant": ["Done."]}
        ),
        "triage": Scene(
            {"ticket": "I want a refund for the broken mixer", "desk": folder / "shop" / "desk.toml"},
            {"router": [{"route": "refund"}], "assistant": [REFUND]},
            {"assistant": ["Done."]},
        ),
        "research": Scene(
            {"question": research.QUESTION, "docs": [folder / "docs"], "approve_plan": True, "rounds": 0},
            {"planner": [research.plan(research.step("a", "Mara Voss"))]},
            {"researcher": [research.findings(research.VOSS)] * 3, "writer": ["Not JSON."] * 6},
        ),
        "refine": Scene(
            {"brief": "Name a colour.", "folder": folder},
            {"writer": ["Blue."]},
            {"critic": [APPROVE]},
            {"max_calls": 1},
        ),
    }


def later_scenes(folder):
    """Those that 0.1.0 lacks. A name starts with its agent's."""
    goal = {"goal": "Extend the calculator.", "repo": folder / "repo", "test": "python -m pytest"}
    return {
        "build-candidates": Scene(
            goal | {"plan": False, "candidates": 2},
            {"tester": [writes(spec("one"))], "coder": [writes(code("one"))]},
            {"coder": [writes(code("one"))], "reviewer": [APPROVE]},
            {"max_calls": 2},
        ),
    }


async def carry_on(run_id, scene, home):
    """Approve what a waiting run asks, and drive it on."""
    async with Client(model=ScriptedModel(scene.after), home=home) as client:
        (approval,) = (await client.get(run_id)).approvals
        larger = {"max_calls": 20} if approval.kind == "budget" else None
        await client.answer(run_id, approval.id, approve=True, value=larger)
        return await client.work(run_id)
