"""`python -m reviewlm`, which is how `torchrun` starts the commands."""

from reviewlm.cli import script

script()
