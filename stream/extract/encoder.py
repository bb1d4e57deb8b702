"""Running a pretrained BERT-family encoder on the CPU, as an ONNX graph of fused operators.

Most models are published without ONNX weights, and exporting them takes PyTorch, which is many
times the size of everything else here. The network is short enough to write down.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Truncation

from stream.extract.checkpoint import Checkpoint, Floats

MAX_TOKENS = 256
# Larger batches are no faster on a CPU, and hold more padding.
_TOKENS_A_BATCH = 256
_FUSED = "com.microsoft"
_BLOCK = 64  # weights that share a scale when they are quantised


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


def encoder_graph(checkpoint: Checkpoint, *, quantise: bool) -> bytes:
    """From `embedded` (text, token, width) and `lengths` (text) to each token's last state."""
    config, graph = checkpoint.config, _Graph(checkpoint.weights, quantise)
    heads = config.get("num_attention_heads") or config["n_heads"]
    epsilon = config.get("layer_norm_eps", 1e-12)

    norm = graph.norm("embeddings.LayerNorm")
    state = graph.add("LayerNormalization", "embedded", *norm, domain="", epsilon=epsilon)
    for layer in range(config.get("num_hidden_layers") or config["n_layers"]):
        parts = [graph.linear(state, f"{layer}.{part}") for part in ("query", "key", "value")]
        attended = graph.add("MultiHeadAttention", *parts, "", "lengths", num_heads=heads)
        mixed, norm = graph.linear(attended, f"{layer}.mix"), graph.norm(f"{layer}.mix_norm")
        state = graph.add("SkipLayerNormalization", mixed, state, *norm, epsilon=epsilon)
        wide = graph.add("Gelu", graph.linear(state, f"{layer}.widen"))
        narrow, norm = graph.linear(wide, f"{layer}.narrow"), graph.norm(f"{layer}.narrow_norm")
        state = graph.add("SkipLayerNormalization", narrow, state, *norm, epsilon=epsilon)
    return graph.serialise(state)


class _Graph:
    """Each method adds to the graph, and returns the name of what it added."""

    def __init__(self, weights: dict[str, Floats], quantise: bool) -> None:
        self._weights, self._quantise = weights, quantise
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        inputs = [
            helper.make_tensor_value_info("embedded", TensorProto.FLOAT, ["text", "token", None]),
            helper.make_tensor_value_info("lengths", TensorProto.INT32, ["text"]),
        ]
        empty = helper.make_graph([], "encoder", inputs, [])
        self._model = helper.make_model(empty, opset_imports=versions, ir_version=8)

    def add(self, operator: str, *inputs: str, domain: str = _FUSED, **attributes: Any) -> str:
        nodes = self._model.graph.node
        name = f"{operator}{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def constant(self, values: Any) -> str:
        constants = self._model.graph.initializer
        constants.append(numpy_helper.from_array(values, f"constant{len(constants)}"))
        return str(constants[-1].name)

    def norm(self, name: str) -> list[str]:
        return [self.constant(self._weights[f"{name}.{part}"]) for part in ("weight", "bias")]

    def linear(self, state: str, name: str) -> str:
        weight, bias = self._weights[f"{name}.weight"], self.constant(self._weights[f"{name}.bias"])
        rows, columns = weight.shape
        if not self._quantise or columns % _BLOCK:
            product = self.add("MatMul", state, self.constant(weight.T), domain="")
            return self.add("Add", product, bias, domain="")
        # Activations are scaled for each token and block too. One scale for a whole tensor would
        # let a text's result depend on the others in its batch.
        blocks = weight.reshape(rows, -1, _BLOCK)
        scales = np.maximum(np.abs(blocks).max(axis=2, keepdims=True) / 127, 1e-12)
        levels = (np.rint(blocks / scales) + 128).astype(np.uint8)
        inputs = state, self.constant(levels), self.constant(scales.ravel()), "", "", bias
        return self.add(
            "MatMulNBits", *inputs, N=rows, K=columns, bits=8, block_size=_BLOCK, accuracy_level=4
        )

    def serialise(self, output: str) -> bytes:
        described = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        self._model.graph.output.append(described)
        return bytes(self._model.SerializeToString())
