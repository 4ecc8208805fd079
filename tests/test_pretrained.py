import socket

import pytest
from huggingface_hub import constants

from reviewlm import InputError, pretrained
from reviewlm.settings import Settings


def test_with_no_network_a_cached_model_loads_and_another_is_explained(monkeypatch):
    name = Settings().embedder
    expected = pretrained.sentence_embedder(name, "cpu").encode("works great")
    tried = []

    def unreachable(_, address):
        tried.append(address)
        raise OSError("Network is unreachable")

    monkeypatch.setattr(socket.socket, "connect", unreachable)  # whichever HTTP client the hub's library has
    monkeypatch.setattr(constants, "ENDPOINT", "http://127.0.0.1")
    assert pretrained.sentence_embedder.__wrapped__(name, "cpu").encode("works great") == pytest.approx(expected)
    assert len(tried) == 1
    with pytest.raises(InputError, match="needs the network"):
        pretrained.language_model("nobody/nothing", "cpu")
