"""Sentence embeddings from a small ONNX model, on one thread of the CPU."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from doggedly.base.downloads import Log, load_from_hub
from doggedly.base.errors import missing_extra
from doggedly.base.text import one_line, storable
from doggedly.documents.document import NoEmbeddings

if TYPE_CHECKING:
    from doggedly.documents.document import Vectors

VARIABLE = "DOGGEDLY_EMBEDDING_MODEL"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_MAX_TOKENS = 256
_MAX_CHARS = 4000
_LOADING = threading.Lock()
_loaded: dict[str, Embedder] = {}


class Embedder:
    def __init__(self, folder: Path) -> None:
        # Otherwise ONNX Runtime reports its use to Microsoft.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        weights = (folder / _WEIGHTS).read_bytes()
        self.name = hashlib.sha256(weights).hexdigest()[:16]
        """Vectors can be compared only if this is the same."""
        self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._width = len(self._embed(""))

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Embed texts one at a time: in a batch, a quantised model's result depends on the other texts."""
        import numpy

        return numpy.array([self._embed(text) for text in texts], numpy.float32).reshape(-1, self._width)

    def _embed(self, text: str) -> Vectors:
        import numpy

        ids = numpy.array([self._tokenizer.encode(storable(text[:_MAX_CHARS])).ids], numpy.int64)
        given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": ids * 0}
        mean = self._session.run(None, {name: given[name] for name in self._inputs})[0][0].mean(axis=0)
        unit: Vectors = mean / numpy.linalg.norm(mean)
        return unit


def load(log: Log | None = None) -> Embedder:
    """Load the model that the environment names. It is downloaded once, and loaded once in a process."""
    name = os.environ.get(VARIABLE, "").strip() or DEFAULT_MODEL
    if name.lower() == "none":
        raise NoEmbeddings(f"{VARIABLE} is `none`.", chosen=True)
    try:
        with _LOADING:
            if name not in _loaded:
                files = [_TOKENIZER, _WEIGHTS]
                _loaded[name] = load_from_hub(name, files, Embedder, what="the embedding model", log=log)
            return _loaded[name]
    except ImportError:
        raise NoEmbeddings(str(missing_extra("research", "The embedding model"))) from None
    except Exception as error:  # The hub, the tokenizer and the runtime share no narrower class.
        raise NoEmbeddings(
            f"The embedding model {name} could not be loaded ({one_line(str(error), 160)}). "
            f"Check the connection, or set {VARIABLE} to a folder that holds {_WEIGHTS} and {_TOKENIZER}."
        ) from None
