"""The part that touches torch, transformers and llguidance."""

import inspect
import sys
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import llguidance
import llguidance.hf
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, DynamicCache, DynamicLayer
from transformers.utils.logging import disable_progress_bar

from doggedly.base.downloads import Log, load_from_hub
from doggedly.base.text import Json
from doggedly.models.local.generation import Grammar

_UNKNOWN_WINDOW = 4096
_SETUP_FILES = [
    *("config.json", "generation_config.json", "chat_template.*", "tokenizer*", "*.model", "tekken.json"),
    *("special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt"),
]
_ALL_FILES = [*_SETUP_FILES, "model*.safetensors", "model.safetensors.index.json"]
# With free whitespace a small model can indent for ever.
_COMPACT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


class TorchNetwork:
    """A Network from transformers. It never runs a model's own code, and reads only safetensors weights."""

    def __init__(self, name: str, log: Log | None = None) -> None:
        if not sys.stderr.isatty():
            disable_progress_bar()
        self._name = name
        self._log = log
        load_from_hub(name, _SETUP_FILES, self._read_setup, what="the tokenizer of", log=log)
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template, so it is not an instruction-tuned model")
        self.window: int = getattr(self._config, "max_position_embeddings", _UNKNOWN_WINDOW)
        self.stop_tokens: Collection[int] = ()
        self.clear()
        self.can_rewind = all(type(layer) is DynamicLayer for layer in self._cache.layers)

    def _read_setup(self, folder: Path) -> None:
        self._config = AutoConfig.from_pretrained(folder, trust_remote_code=False).get_text_config()
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

    def load_weights(self) -> None:
        load_from_hub(self._name, _ALL_FILES, self._read_weights, what="the model", log=self._log)

    def _read_weights(self, folder: Path) -> None:
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        model = AutoModelForCausalLM.from_pretrained(
            folder, dtype=_fastest_dtype(device), use_safetensors=True, trust_remote_code=False
        )
        self._model = model.to(device).eval()
        renamed = "cache" in inspect.signature(model.forward).parameters
        self._cache_keyword = "cache" if renamed else "past_key_values"
        ends = model.generation_config.eos_token_id
        self.stop_tokens = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id}

    def encode(self, turns: list[dict[str, str]]) -> list[int]:
        text = self._tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def grammar(self, schema: Json) -> Grammar | None:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, overrides=_COMPACT)
        matcher: Any = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        return None if matcher.is_error() else matcher

    def clear(self) -> None:
        self._cache = DynamicCache(config=self._config)

    def rewind(self, count: int) -> None:
        with torch.inference_mode():
            self._cache.crop(-count)

    def read(self, tokens: list[int], last: int) -> Any:
        ids = torch.tensor([tokens], device=self._model.device)
        # oneDNN is the faster for many tokens, and about half as fast for one.
        before, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, len(tokens) > 1
        try:
            with torch.inference_mode():
                cache = {self._cache_keyword: self._cache}
                output = self._model(input_ids=ids, use_cache=True, logits_to_keep=last, **cache)
        finally:
            torch.backends.mkldnn.enabled = before
        return output.logits[0, -last:].float().cpu()

    def pick(self, scores: Any, temperature: float, allowed: bytes | None) -> int:
        if allowed is not None:
            mask = torch.frombuffer(bytearray(allowed), dtype=torch.uint8)[: len(scores)]
            scores = scores.masked_fill(mask == 0, -torch.inf)
        if temperature <= 0:
            return int(scores.argmax())
        best = scores.topk(40)
        return int(best.indices[torch.multinomial((best.values / temperature).softmax(0), 1)])

    @cached_property
    def _vocabulary(self) -> Any:
        size = max(self._config.vocab_size, len(self._tokenizer))
        return llguidance.hf.from_tokenizer(self._tokenizer, n_vocab=size)


def _fastest_dtype(device: Any) -> Any:
    """Choose a dtype. bfloat16 halves the memory read for each token, but is slow on prompts if emulated."""
    if device.type != "cpu":
        return "auto"
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return torch.bfloat16 if native and native() else torch.float32
