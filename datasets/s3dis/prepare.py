"""The same as `jsenet prepare --dataset S3DIS`."""

import sys

from jsenet.cli import main

if __name__ == "__main__":
    sys.exit(main(["prepare", "--dataset", "S3DIS", *sys.argv[1:]]))
