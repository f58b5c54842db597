"""`python -m preprocess` is `fairseq-syntax preprocess`."""

import sys

from fairseq_syntax.cli.main import main

sys.exit(main(["preprocess", *sys.argv[1:]]))
