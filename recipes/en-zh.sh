#!/usr/bin/env bash
# English to Chinese.
# Any flag of `fairseq-syntax experiment` can follow this script's name, and wins over the settings here.
# shellcheck source=recipes/common/recipe.sh
source "$(dirname "$0")/common/recipe.sh"

recipe=en-zh
source=en
target=zh

small() {
    corpus=auto   # coursera, which is fetched, or your own with --data
    treebanks=ewt # UD English EWT, which is fetched
}

# --size strong, for a GPU
strong() {
    corpus=auto   # coursera, which is fetched, or your own with --data
    treebanks=ewt # UD English EWT, which is fetched
    methods=baseline,tree_targets
}

# --size paper, as Ma et al. 2018
paper() {
    corpus=ldc    # LDC's text and NIST's tests; name your copy with --data
    treebanks=ptb # name your copy with --treebanks ptb=DIR
    max_length=50
    methods=baseline,forest_soa
}

run_recipe "$@"
