"""The LSTM, its peephole cell and its output layer. Tensors only."""
