"""The plan: what the planner is asked for, and what a person may edit."""

import re
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from doggedly.base.text import storable

MAX_TASKS = 8


def _slug(name: Any) -> str:
    return re.sub(r"[^\w.-]+", "-", storable(str(name))).strip("-.")[:60]


def _kind(word: Any) -> str:
    return str(word).strip().lower().replace("behavior", "behaviour")


Slug = Annotated[str, BeforeValidator(_slug)]


class Task(BaseModel):
    id: Slug
    description: str = Field(json_schema_extra={"maxLength": 1900})
    kind: Annotated[Literal["behaviour", "other", "tests"], BeforeValidator(_kind)] = "behaviour"
    files: list[str] = Field([], json_schema_extra={"maxItems": 12})
    depends_on: list[Slug] = Field([], json_schema_extra={"maxItems": MAX_TASKS})
    findings: str = Field("", json_schema_extra={"maxLength": 1900})


class Plan(BaseModel):
    tasks: list[Task] = Field(min_length=1, max_length=MAX_TASKS)

    @model_validator(mode="after")
    def _can_be_carried_out(self) -> Self:
        ids = [task.id for task in self.tasks]
        if len(set(ids)) < len(ids) or not all(task.id and task.description.strip() for task in self.tasks):
            raise ValueError("each task needs an id of its own and a description")
        for task in self.tasks:
            task.depends_on = [other for other in task.depends_on if other and other != task.id]
            if missing := [other for other in task.depends_on if other not in ids]:
                raise ValueError(f"`{task.id}` depends on `{missing[0]}`, which is not the id of a task")
        try:
            order = list(TopologicalSorter({task.id: task.depends_on for task in self.tasks}).static_order())
        except CycleError as error:
            raise ValueError(
                f"the tasks depend on each other in a circle: {' > '.join(error.args[1])}"
            ) from None
        if any(
            ids.index(other) > index for index, task in enumerate(self.tasks) for other in task.depends_on
        ):
            self.tasks.sort(key=lambda task: order.index(task.id))
        return self
