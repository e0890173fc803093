"""Five questions about Debian's postgresql-doc-15 and python3.11-doc, with reports to read afterwards.

    python -m benchmarks.research_manuals FOLDER --model ollama:smollm2

The reports and the runs are kept in FOLDER, so the same command carries on after a stop.
"""

import argparse
from pathlib import Path

import doggedly

QUESTIONS = {
    "connections": ("postgresql-doc-15", "What is the default value of max_connections?"),
    "vacuum": ("postgresql-doc-15", "What lock does VACUUM FULL take on a table?"),
    "isolation": ("postgresql-doc-15", "Which transaction isolation level is the default?"),
    "cache": ("python3.11", "What does functools.lru_cache do when maxsize is None?"),
    "blocking": (
        "python3.11",
        "How can I run a blocking function from asyncio without blocking the event loop?",
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", required=True)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, (manual, question) in QUESTIONS.items():
        request = {"question": question, "docs": [f"/usr/share/doc/{manual}/html"]}
        try:
            run = doggedly.run(
                "research", request, id=name, model=options.model, home=options.folder / "home", db=""
            )
        except doggedly.DoggedlyError as error:
            parser.exit(2, f"{error}\n")
        print(f"{name}: {run.output.get('answer') or run.reason}", flush=True)
        if run.status == "succeeded":
            (options.folder / f"{name}.md").write_text(run.output["report"], "utf-8")


if __name__ == "__main__":
    main()
