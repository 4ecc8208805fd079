import socket

import pytest
import torch
import transformers
from huggingface_hub import constants

from reviewlm import InputError, pretrained
from reviewlm.measures import realism
from reviewlm.settings import Settings


def test_with_no_network_a_cached_model_loads_and_another_is_explained(monkeypatch):
    name = Settings().embedder
    expected = pretrained.sentence_embedder(name, "cpu")(["works great"])
    tried, revision = [], pretrained.embedder_revision(name)
    pretrained.sentence_embedder(name, "cpu", revision)

    def unreachable(_, address):
        tried.append(address)
        raise OSError("Network is unreachable")

    monkeypatch.setattr(socket.socket, "connect", unreachable)  # whichever HTTP client the hub's library has
    monkeypatch.setattr(constants, "ENDPOINT", "http://127.0.0.1")
    assert pretrained.sentence_embedder.__wrapped__(name, "cpu")(["works great"]) == pytest.approx(expected)
    tried.clear()
    assert pretrained.sentence_embedder.__wrapped__(name, "cpu", revision) and not tried
    with pytest.raises(InputError, match="needs the network"):
        pretrained.language_model("nobody/nothing", "cpu")


@pytest.fixture
def saved_as(tiny_backbone, tmp_path):
    def with_random_weights(config):
        for part in (transformers.AutoModelForCausalLM.from_config(config), tokenizer):
            part.save_pretrained(tmp_path / "model")
        return str(tmp_path / "model")

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone)
    return with_random_weights


def test_a_fluency_model_that_sees_ahead_is_refused_at_once(saved_as):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    bert = saved_as(transformers.BertConfig(vocab_size=600, initializer_range=0.5, **sizes))
    with pytest.raises(InputError, match=r"fluency_model=.*no causal language model"):
        pretrained.language_model(bert, "cpu")


def test_a_fluency_model_need_not_name_its_window(saved_as):
    bloom = saved_as(transformers.BloomConfig(vocab_size=600, hidden_size=16, n_layer=1, n_head=2))
    assert realism.outside_perplexity(["The soup was salty."], bloom, "cpu") == pytest.approx(600, rel=0.2)


def test_a_fluency_model_that_was_saved_in_bfloat16_computes_in_float32(saved_as):
    gpt2 = saved_as(transformers.GPT2Config(vocab_size=600, n_embd=16, n_layer=1, n_head=2, dtype=torch.bfloat16))
    assert transformers.AutoModelForCausalLM.from_pretrained(gpt2, dtype="auto").dtype == torch.bfloat16
    assert pretrained.language_model(gpt2, "cpu")[0].dtype == torch.float32
