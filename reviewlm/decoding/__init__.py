"""From a model to sequences of token ids. Tensors only."""
