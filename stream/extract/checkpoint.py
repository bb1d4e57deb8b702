"""A pretrained model's files, from Hugging Face or a folder, with its weights under one naming."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from stream.errors import StreamError

Floats = npt.NDArray[np.float32]

_FILES = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.txt"]
_FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")

# The families are one network under different names. Applied in this order.
_RENAMES = {
    r"^(bert|distilbert|roberta)\.": "",
    r"^(encoder|transformer)\.layer\.": "",
    r"attention\.(self\.query|q_lin)": "query",
    r"attention\.(self\.key|k_lin)": "key",
    r"attention\.(self\.value|v_lin)": "value",
    r"attention\.(output\.dense|out_lin)": "mix",
    r"attention\.output\.LayerNorm|sa_layer_norm": "mix_norm",
    r"intermediate\.dense|ffn\.lin1": "widen",
    r"output\.dense|ffn\.lin2": "narrow",
    r"output\.LayerNorm|output_layer_norm": "narrow_norm",
    r"^(pooler\.dense|pre_classifier|classifier\.dense)": "pooler",
    r"^classifier\.out_proj": "classifier",
}


@dataclass(frozen=True)
class Checkpoint:
    config: dict[str, Any]
    weights: dict[str, Floats]
    tokenizer: Tokenizer


def load_checkpoint(name: str, flag: str) -> Checkpoint:
    """`flag` is the setting that named the model. Only data is read; no model's code is run."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _download(name, flag)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        activation = config.get("hidden_act") or config.get("activation")
        if config.get("model_type") not in _FAMILIES or activation != "gelu":
            raise ValueError(f"it is a {config.get('model_type')} model with {activation}")
        stored = load_file(folder / "model.safetensors")
        weights = {_rename(key): np.asarray(value, np.float32) for key, value in stored.items()}
        return Checkpoint(config, weights, _tokenizer(folder))
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        raise StreamError(
            f"{flag} {name} cannot be used: {error}. Name a BERT, DistilBERT or RoBERTa model "
            "that has config.json, model.safetensors and its tokenizer."
        ) from error


def _download(name: str, flag: str) -> Path:
    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise StreamError(
            f"{flag} {name} is no folder, and Hugging Face did not give it "
            f"({type(error).__name__}). Correct the name, or download the model elsewhere and "
            "name its folder."
        ) from error


def _rename(key: str) -> str:
    for pattern, name in _RENAMES.items():
        key = re.sub(pattern, name, key)
    return key


def _tokenizer(folder: Path) -> Tokenizer:
    if (folder / "tokenizer.json").exists():
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    # Older BERT models publish only their vocabulary.
    pieces = (folder / "vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
    ids = {piece: number for number, piece in enumerate(pieces)}
    lower = json.loads((folder / "tokenizer_config.json").read_bytes()).get("do_lower_case", True)
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lower)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    single: list[dict[str, Any]] = [{"ids": [ids["[CLS]"]]}, {"seq": "A"}, {"ids": [ids["[SEP]"]]}]
    tokenizer.post_processor = processors.TemplateProcessing(
        single, [*single, {"seq": "B", "type_id": 1}, {"ids": [ids["[SEP]"]], "type_id": 1}]
    )
    return tokenizer
