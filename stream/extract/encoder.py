"""Running a pretrained BERT-family encoder on the CPU: from texts to tokens, states and labels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Truncation

from stream.extract.checkpoint import Checkpoint, Floats
from stream.extract.graph import encoder_graph

MAX_TOKENS = 256
_TOKENS_A_BATCH = 320  # with padding. More would leave the processor's cache.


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

    def states(
        self, texts: Sequence[Tokens], wanted: Sequence[Sequence[int]] | None = None
    ) -> Iterator[tuple[int, Floats]]:
        """Each text's place in `texts` and its (token, width) states, longest first.

        `wanted` names the tokens of each text to give states for, which saves work on the others.
        """
        wanted = wanted or [range(len(text.ids)) for text in texts]
        waiting = sorted(range(len(texts)), key=lambda place: len(texts[place].ids))
        while waiting:
            size = min(_TOKENS_A_BATCH // len(texts[waiting[-1]].ids), len(waiting))
            places = [waiting.pop() for _ in range(size)]
            found = self._run([texts[at] for at in places], [wanted[at] for at in places])
            yield from zip(places, found, strict=True)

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

    def _run(self, texts: list[Tokens], wanted: list[Sequence[int]]) -> list[Floats]:
        lengths = np.array([len(text.ids) for text in texts], np.int32)
        starts, columns = np.cumsum(lengths) - lengths, np.arange(lengths.max())
        real = columns < lengths[:, None]
        words = self._weights["embeddings.word_embeddings.weight"]
        positions = self._weights["embeddings.position_embeddings.weight"]
        embedded = words[np.concatenate([text.ids for text in texts])]
        embedded += positions[self._first_position + real.nonzero()[1]]
        if (segments := self._weights.get("embeddings.token_type_embeddings.weight")) is not None:
            marks = np.concatenate([text.segments for text in texts])
            embedded += segments.take(marks, axis=0, mode="clip")
        inputs = {
            "embedded": embedded,
            "lengths": lengths,
            "padded": (starts[:, None] + columns) * real,
            "unpadded": np.flatnonzero(real),
            "wanted": np.concatenate(list(map(np.add, starts, wanted, strict=True))),
        }
        (states,) = self._session.run(None, inputs)
        return np.split(states, np.cumsum([len(each) for each in wanted[:-1]], dtype=int))
