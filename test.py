"""The same as `jsenet test`."""

import sys

from jsenet.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
