"""A BERT-family encoder as an ONNX graph of fused operators.

Most models are published without ONNX weights, and exporting them takes PyTorch, which is many
times the size of everything else here. The network is short enough to write down.
"""

from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from stream.extract.checkpoint import Checkpoint, Floats

_FUSED = "com.microsoft"
_INPUTS: dict[str, tuple[int, list[str | None]]] = {
    "embedded": (TensorProto.FLOAT, ["token", None]),  # the texts end to end, with no padding
    "lengths": (TensorProto.INT32, ["text"]),
    "padded": (TensorProto.INT64, ["text", "longest"]),  # the token at each place of each text
    "unpadded": (TensorProto.INT64, ["token"]),  # each token's place in `padded`, flattened
    "wanted": (TensorProto.INT64, ["wanted"]),  # the tokens whose last states are the output
}
# A processor with no VNNI adds pairs of products in 16 bits, which 2 * 255 * 64 just fits. So the
# quick kernels are exact on all of them.
_MAX_LEVEL = 64
# A Hadamard matrix, which is its own inverse. BERT has a few features many times larger than the
# rest, and mixing each with its neighbours keeps it from using up the 8 bits.
_ROTATION = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 4) / 4
_BLOCK = len(_ROTATION)


def encoder_graph(checkpoint: Checkpoint, *, quantise: bool) -> bytes:
    config, graph = checkpoint.config, _Graph(checkpoint.weights, quantise)
    heads = config.get("num_attention_heads") or config["n_heads"]
    layers = config.get("num_hidden_layers") or config["n_layers"]
    epsilon = config.get("layer_norm_eps", 1e-12)
    width = len(checkpoint.weights["embeddings.LayerNorm.bias"])

    state = graph.norm("embedded", "embeddings.LayerNorm", epsilon)
    for layer in range(layers):
        # Only attention needs the texts side by side. The rest does no work on padding.
        parts = graph.linears(state, *(f"{layer}.{part}" for part in ("query", "key", "value")))
        parts = [graph.add("Gather", part, "padded") for part in parts]
        attended = graph.fused("MultiHeadAttention", *parts, "", "lengths", num_heads=heads)
        attended = graph.add("Gather", graph.rows(attended, width), "unpadded")
        if layer == layers - 1:
            state, attended = (graph.add("Gather", each, "wanted") for each in (state, attended))
        # The fused SkipLayerNormalization takes four times as long as its two parts.
        state = graph.add("Add", state, *graph.linears(attended, f"{layer}.mix"))
        state = graph.norm(state, f"{layer}.mix_norm", epsilon)
        wide = graph.fused("Gelu", *graph.linears(state, f"{layer}.widen"))
        state = graph.add("Add", state, *graph.linears(wide, f"{layer}.narrow"))
        state = graph.norm(state, f"{layer}.narrow_norm", epsilon)
    return graph.serialise(state)


class _Graph:
    """Each method adds to the graph, and returns the name of what it added."""

    def __init__(self, weights: dict[str, Floats], quantise: bool) -> None:
        self._weights, self._quantise = weights, quantise
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        inputs = [helper.make_tensor_value_info(name, *kind) for name, kind in _INPUTS.items()]
        empty = helper.make_graph([], "encoder", inputs, [])
        self._model = helper.make_model(empty, opset_imports=versions, ir_version=8)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        nodes = self._model.graph.node
        name = f"{operator}{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def fused(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.add(operator, *inputs, domain=_FUSED, **attributes)

    def constant(self, values: Any) -> str:
        constants = self._model.graph.initializer
        constants.append(numpy_helper.from_array(np.asarray(values), f"constant{len(constants)}"))
        return str(constants[-1].name)

    def rows(self, values: str, width: int) -> str:
        return self.add("Reshape", values, self.constant([-1, width]))

    def norm(self, state: str, name: str, epsilon: float) -> str:
        weights = [self.constant(self._weights[f"{name}.{part}"]) for part in ("weight", "bias")]
        return self.add("LayerNormalization", state, *weights, epsilon=epsilon)

    def linears(self, state: str, *names: str) -> list[str]:
        """The linear layers of these names, each applied to `state`."""
        weights = [self._weights[f"{name}.weight"] for name in names]
        if self._quantise and weights[0].shape[1] % _BLOCK == 0:
            products = self._integer_products(state, weights)
        else:
            products = [self.add("MatMul", state, self.constant(each.T)) for each in weights]
        biases = [self.constant(self._weights[f"{name}.bias"]) for name in names]
        return [self.add("Add", *pair) for pair in zip(products, biases, strict=True)]

    def _integer_products(self, state: str, weights: list[Floats]) -> list[str]:
        blocks = self.add("MatMul", self.rows(state, _BLOCK), self.constant(_ROTATION))
        state = self.rows(blocks, weights[0].shape[1])
        # Each token has a scale of its own. With one for the batch, a text's result would depend
        # on the others in it.
        largest = self.add("ReduceMax", self.add("Abs", state), axes=[1])
        largest = self.add("Max", largest, self.constant(np.float32(1e-12)))
        step, zero = self.constant(np.float32(1 / 127)), self.constant(np.uint8(128))
        levels = self.add("QuantizeLinear", self.add("Div", state, largest), step, zero)
        products = []
        for weight in weights:
            rotated = (weight.reshape(-1, _BLOCK) @ _ROTATION).reshape(weight.shape).T
            scales = np.maximum(np.abs(rotated).max(axis=0) / _MAX_LEVEL, 1e-12)
            whole = self.constant(np.rint(rotated / scales).astype(np.int8))
            inputs = levels, whole, step, self.constant(scales), zero
            products.append(self.add("Mul", self.fused("MatMulIntegerToFloat", *inputs), largest))
        return products

    def serialise(self, output: str) -> bytes:
        described = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        self._model.graph.output.append(described)
        return bytes(self._model.SerializeToString())
