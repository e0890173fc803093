"""The functional API: an entrypoint and its tasks."""

import os
from pathlib import Path

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langgraph.func import entrypoint, task
from langgraph.types import interrupt

chain = ChatPromptTemplate.from_template("{order}: {text}") | ChatOpenAI(model="gpt-4.1") | StrOutputParser()


@task
def rewrite(order: str, text: str) -> str:
    return chain.invoke({"order": order, "text": text})


@entrypoint()
def graph(inputs: dict):
    essay = rewrite("Write about", inputs["topic"]).result()
    essay = chain.invoke({"order": "Shorten", "text": essay})
    essay = rewrite("Proofread", essay).result()
    if interrupt("Publish?"):
        with Path(os.environ["EFFECTS"]).open("a") as file:
            print(essay, file=file)
    return {"essay": essay}
