"""``python -m kinscore``."""

import sys

from kinscore.cli import main

sys.exit(main())
