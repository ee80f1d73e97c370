"""The same as `jsenet train`."""

import sys

from jsenet.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
