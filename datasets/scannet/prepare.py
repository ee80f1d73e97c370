"""The same as `jsenet prepare --dataset ScanNet`."""

import sys

from jsenet.cli import main

if __name__ == "__main__":
    sys.exit(main(["prepare", "--dataset", "ScanNet", *sys.argv[1:]]))
