"""`python -m reviewlm`, which is how `torchrun` starts the commands."""

import sys

from reviewlm.cli import main

sys.exit(main())
