"""mini-swe-agent's own command line, with one fault of its client library put right.

litellm 1.81.10 leaves earlier tool calls out of what it sends to Ollama, so the model would see the output of
its commands and never the commands.
"""

from litellm.llms.ollama.chat.transformation import OllamaChatConfig
from minisweagent.run.mini import app

_transform = OllamaChatConfig.transform_request


def with_tool_calls(self, model, messages, *args, **kwargs):
    request = _transform(self, model, messages, *args, **kwargs)  # it puts the calls into Ollama's form
    for sent, message in zip(request["messages"], messages, strict=True):
        if message.get("tool_calls"):
            sent.setdefault("tool_calls", message["tool_calls"])
    return request


if __name__ == "__main__":
    OllamaChatConfig.transform_request = with_tool_calls
    app()
