"""Running a pretrained encoder on the CPU, in batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Truncation

from stream.extract.checkpoint import Checkpoint, Floats
from stream.extract.graph import encoder_graph

MAX_TOKENS = 256
# Larger batches are no faster on a CPU, and hold more padding.
_TOKENS_A_BATCH = 256


class Tokens(NamedTuple):
    ids: Sequence[int]
    segments: Sequence[int]  # 1 in the second text of a pair, for models that mark it


class Network:
    def __init__(self, checkpoint: Checkpoint, *, threads: int | None, quantise: bool) -> None:
        config = checkpoint.config
        labels = config.get("id2label", {})
        self.labels: list[str] = [labels[str(number)] for number in range(len(labels))]
        self._tokenizer = checkpoint.tokenizer.compile()
        self._family = config["model_type"]
        self._first_position = config["pad_token_id"] + 1 if "roberta" in self._family else 0
        # The layers' weights live on in the session.
        self._weights = {k: v for k, v in checkpoint.weights.items() if not k[0].isdigit()}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        # Three networks take turns, and the idle ones' threads must not spin meanwhile.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        graph = encoder_graph(checkpoint, quantise=quantise)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def tokenize(
        self, texts: Sequence[str | tuple[str, str]], *, bare: bool = False
    ) -> list[Tokens]:
        """Each text or pair, cut to `MAX_TOKENS`; if `bare`, without the marks at its ends."""
        encoded = self._tokenizer.encode_batch(
            texts,
            add_special_tokens=not bare,
            encode_special_tokens=True,  # "[SEP]" in a post is text
            padding=None,
            truncation=Truncation(MAX_TOKENS),
        )
        return [Tokens(each.ids, each.type_ids) for each in encoded]

    def states(self, texts: Sequence[Tokens]) -> Iterator[tuple[int, Floats]]:
        """Each text's place in `texts` and its (token, width) states, longest first."""
        waiting = sorted(range(len(texts)), key=lambda place: len(texts[place].ids))
        while waiting:
            size = min(_TOKENS_A_BATCH // len(texts[waiting[-1]].ids), len(waiting))
            places = [waiting.pop() for _ in range(size)]
            yield from zip(places, self._run([texts[place] for place in places]), strict=True)

    def token_chances(self, states: Floats) -> Floats:
        """(token, label) probabilities, of a model that labels tokens."""
        logits = self._linear(states, "classifier")
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))

    def text_chances(self, states: Floats) -> Floats:
        """The labels' probabilities, of a model that labels whole texts."""
        pooled = self._linear(states[0], "pooler")
        relu = self._family == "distilbert"
        return self.token_chances(np.maximum(pooled, 0) if relu else np.tanh(pooled))

    def _linear(self, states: Floats, name: str) -> Floats:
        # Not `@`: BLAS would start threads of its own, which fight the session's.
        product = np.einsum("...i,oi->...o", states, self._weights[f"{name}.weight"])
        return np.asarray(product + self._weights[f"{name}.bias"])

    def _run(self, texts: list[Tokens]) -> list[Floats]:
        words = self._weights["embeddings.word_embeddings.weight"]
        positions = self._weights["embeddings.position_embeddings.weight"]
        segments = self._weights.get("embeddings.token_type_embeddings.weight")
        lengths = np.array([len(text.ids) for text in texts], np.int32)
        embedded = np.zeros((len(texts), lengths.max(), words.shape[1]), np.float32)
        for row, text, length in zip(embedded, texts, lengths, strict=True):
            row[:length] = words[text.ids] + positions[self._first_position :][:length]
            if segments is not None:
                row[:length] += segments.take(text.segments, axis=0, mode="clip")
        (states,) = self._session.run(None, {"embedded": embedded, "lengths": lengths})
        return [row[:length] for row, length in zip(states, lengths, strict=True)]
