#!/usr/bin/env bash
# English to Japanese.
# Any flag of `fairseq-syntax experiment` can follow this script's name, and wins over the settings here.
# shellcheck source=recipes/common/recipe.sh
source "$(dirname "$0")/common/recipe.sh"

recipe=en-ja
source=en
target=ja

small() {
    corpus=auto   # 50,000 pairs of tanaka_full, which is fetched, or your own with --data
    treebanks=ewt # UD English EWT, which is fetched
    # For the system that gains most in docs/results.md, with its control, remove the next line's #.
    # methods=baseline,tree_targets controls=yes backbone=transformer
}

# --size strong, for a GPU
strong() {
    corpus=auto   # all of tanaka_full, which is fetched, or your own with --data
    treebanks=ewt # UD English EWT, which is fetched
    methods=baseline,tree_targets
}

# --size paper, as Ma et al. 2018
paper() {
    corpus=aspec  # 100,000 pairs; name your copy with --data
    treebanks=ptb # name your copy with --treebanks ptb=DIR
    max_length=50
    methods=baseline,forest_soa
}

run_recipe "$@"
