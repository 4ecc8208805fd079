"""A frozen pretrained model, its prompts, and the LSTM that steers it."""
