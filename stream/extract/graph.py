"""A BERT-family encoder as an ONNX graph of ONNX Runtime's fused operators.

Most models are published without ONNX weights, and exporting them takes PyTorch, which is many
times the size of everything else here. The network is short enough to write down.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from stream.extract.checkpoint import Checkpoint, Floats

_FUSED = "com.microsoft"
_BLOCK = 64  # weights that share a scale when they are quantised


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
