#!/usr/bin/env bash
# English to Vietnamese.
# Any flag of `fairseq-syntax experiment` can follow this script's name, and wins over the settings here.
# shellcheck source=recipes/common/recipe.sh
source "$(dirname "$0")/common/recipe.sh"

recipe=en-vi
source=en
target='vi'

small() {
    corpus=auto   # iwslt, which is fetched, or your own with --data
    treebanks=ewt # UD English EWT, which is fetched
}

# --size strong, for a GPU
strong() {
    corpus=auto   # iwslt, which is fetched, or your own with --data
    treebanks=ewt # UD English EWT, which is fetched
    methods=baseline,tree_targets
}

# --size paper, as Zhang et al. 2019
paper() {
    corpus=iwslt
    treebanks=ptb # name your copy with --treebanks ptb=DIR
    max_length=150
}

run_recipe "$@"
