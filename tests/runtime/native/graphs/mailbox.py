"""A graph whose model calls are made by a thread that was there before the run, and cannot be traced."""

import threading
from concurrent.futures import Future
from queue import SimpleQueue

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

jobs = SimpleQueue()


def work():
    while True:
        prompt, future = jobs.get()
        try:
            future.set_result(ChatOpenAI(model="gpt-4o-mini", max_tokens=50).invoke(prompt).text)
        except Exception as error:
            future.set_exception(error)


def ask(prompt):
    jobs.put((prompt, future := Future()))
    return future.result()


def talk(state):
    return {"replies": [ask(f"Number {number}") for number in range(5)]}


threading.Thread(target=work, daemon=True).start()
graph = StateGraph(dict).add_node(talk).add_edge(START, "talk").compile()
both_at_work = threading.Barrier(2, timeout=60)


def talk_beside_another(state):
    both_at_work.wait()
    try:
        return talk(state)
    finally:
        both_at_work.wait()


pair = StateGraph(dict).add_node("talk", talk_beside_another).add_edge(START, "talk").compile()
