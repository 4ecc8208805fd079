"""The pretrained networks that do most of the work, in plain torch. Tests hold each to its library's result."""
