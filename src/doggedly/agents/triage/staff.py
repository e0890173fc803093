"""What staff give a desk: answers, and corrected routes."""

from pathlib import Path

from doggedly.agents.triage import examples
from doggedly.agents.triage.desk import PERSON, read_desk
from doggedly.agents.triage.markup import words
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.core.validation import unknown


def answer(text: str, row: int | None) -> Json:
    return {"staff": text, "row": row}


def routes(given: Json) -> list[str]:
    return list(dict.fromkeys([*read_desk(Path(given["desk"])).routes, PERSON]))


def learn(given: Json, route: str) -> str:
    if given["batch"]:
        raise DoggedlyError(
            "A batch has many tickets. Put their right routes in a column, and give --score COLUMN --learn."
        )
    desk = Path(given["desk"])
    if not (name := read_desk(desk).route_called(route)):
        raise DoggedlyError(unknown("route", route, routes(given)))
    file = examples.add(desk, [(f"{given.get('subject', '')} {words(given['ticket'])}", name)])
    return f"The ticket is now an example of `{name}`, in {file}."
