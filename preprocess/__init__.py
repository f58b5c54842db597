"""`python -m preprocess` in a clone. The code is in `fairseq_syntax.preprocess`, and imports under this name too."""

import pkgutil

import fairseq_syntax.preprocess
from fairseq_syntax.moved import MOVED

for module in pkgutil.walk_packages(fairseq_syntax.preprocess.__path__, "fairseq_syntax.preprocess."):
    MOVED[module.name.removeprefix("fairseq_syntax.")] = module.name
