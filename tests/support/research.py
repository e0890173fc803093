"""A scripted researcher. It shows the harness at work, never a model's quality."""

import re

import doggedly
from doggedly.testing import ScriptedModel

QUESTION = "When was the designer of the Arden Bridge born?"
BRIDGE = "The Arden Bridge opened in 1932 and was designed by Mara Voss."
VOSS = "Mara Voss was born in Lisbon in 1890."
_PASSAGE = re.compile(r":\n```\n(?:# .*\n\n)?(.+)")


def write_docs(folder):
    (folder / "bridge.md").write_text(f"# Arden Bridge\n\n{BRIDGE}\n")
    (folder / "voss.md").write_text(f"# Mara Voss\n\n{VOSS}\n")
    (folder / "cheese.md").write_text("# Cheese\n\nCheddar is made from milk.\n")
    return [str(folder)]


def step(name, text, *after, tool="search_docs"):
    return {"id": name, "description": f"Step {name}", "tool": tool, "input": text, "depends_on": list(after)}


def plan(*steps):
    return {"steps": list(steps)}


def findings(*quotes):
    return {"findings": [{"claim": quote, "quote": quote} for quote in quotes]}


def first_lines(prompt):
    """Findings that quote the opening of each passage in a prompt."""
    return findings(*_PASSAGE.findall(prompt))


def said(text, *claims):
    return {"text": text, "claims": list(claims)}


def judging(*wrong):
    """A critic that fails the statements which have one of these words, and passes the rest."""

    def judge(prompt):
        listed = re.findall(r"^(\d+)\. (.*)", prompt.partition("Statements:")[2], re.MULTILINE)
        faulty = {number: any(word in text for word in wrong) for number, text in listed}
        return {
            "judgements": [
                {"statement": n, "supported": not bad, "reason": "Not in the quotes." * bad}
                for n, bad in faulty.items()
            ]
        }

    return judge


def scripted(*plans, window=200_000, tools=True, **roles):
    """The planner gives `plans`, then no steps. A role's reply may be a function of its prompt."""
    left = list(plans)
    defaults = {"planner": lambda _: left.pop(0) if left else plan(), "researcher": first_lines}
    replies = defaults | {"summarizer": first_lines, "writer": "Not JSON.", "critic": "Not JSON."} | roles

    def reply(request):
        scripted = replies[request.role]
        asked = [m.text for m in request.messages if m.type == "human" and "cannot be used" not in m.text]
        return scripted(asked[-1]) if callable(scripted) else scripted

    return ScriptedModel(reply, window=window, tools=tools)


def prompts(model, role):
    return [request.messages[-1].text for request in model.requests if request.role == role]


async def research(model, question=QUESTION, **request):
    async with doggedly.Client(model=model) as client:
        return await client.work((await client.submit("research", {"question": question, **request})).id)


def statuses(run):
    return {each["id"]: each["status"] for each in run.output["steps"]}
