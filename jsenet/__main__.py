"""`python -m jsenet` is the `jsenet` command."""

import sys

from jsenet.cli import main

sys.exit(main())
