"""Expected values are those of `transformers` on PyTorch, for the same models and texts."""

import pytest
from huggingface_hub import snapshot_download

from stream.extract.checkpoint import load_checkpoint
from stream.extract.encoder import Network

TEXT = "Mara Quill left Norvia Rail for Lisbon."
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
EMBEDDING = [0.3807, 0.389, 0.3314, -0.157, -0.1697, 0.1957]


def load(name, quantise=False):
    return Network(load_checkpoint(name, "--model"), threads=1, quantise=quantise)


def states(network, text, beside=TEXT * 3):
    return dict(network.states(network.tokenize([text, beside])))[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dslim/bert-base-NER", [0.9899, 0.999, 1.0, 0.9989, 0.9999, 0.8522]),
        ("dslim/distilbert-NER", [0.9986, 0.9979, 0.9992, 0.9472, 0.9997, 0.9419]),
    ],
)
def test_token_labels_equal_pytorchs(name, expected):
    network = load(name)
    chances = network.token_chances(states(network, TEXT))
    assert chances.max(axis=1)[7:] == pytest.approx(expected, abs=2e-4)


def test_a_pairs_labels_equal_pytorchs():
    network = load("cross-encoder/nli-MiniLM2-L6-H768")
    chances = network.text_chances(states(network, (TEXT, "She likes Lisbon.")))
    assert chances == pytest.approx([0.0022, 0.01, 0.9878], abs=2e-4)


def test_embeddings_from_a_folder_equal_pytorchs():
    folder = snapshot_download(EMBEDDER, allow_patterns=["*.json", "model.safetensors"])
    assert states(load(folder), TEXT).mean(axis=0)[:6] == pytest.approx(EMBEDDING, abs=2e-4)


def test_quantised_results_are_close_and_do_not_depend_on_the_batch():
    network = load(EMBEDDER, quantise=True)
    found = states(network, TEXT)
    assert found.mean(axis=0)[:6] == pytest.approx(EMBEDDING, abs=0.05)
    assert states(network, TEXT, beside="Rain.") == pytest.approx(found, abs=1e-4)


def test_wanted_tokens_have_the_states_that_they_have_among_all():
    network = load(EMBEDDER, quantise=True)
    texts, wanted = network.tokenize(["Rain.", TEXT]), [[2], [0, 5]]
    every, some = dict(network.states(texts)), dict(network.states(texts, wanted))
    for place, tokens in enumerate(wanted):
        assert some[place] == pytest.approx(every[place][tokens], abs=1e-4)
