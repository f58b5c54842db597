#!/usr/bin/env bash
# Chinese to English.
# Any flag of `fairseq-syntax experiment` can follow this script's name, and wins over the settings here.
# shellcheck source=recipes/common/recipe.sh
source "$(dirname "$0")/common/recipe.sh"

recipe=zh-en
source=zh
target=en

small() {
    corpus=auto   # coursera, which is fetched, or your own with --data
    treebanks=gsd # UD Chinese GSD, which is fetched
}

# --size strong, for a GPU
strong() {
    corpus=auto   # coursera, which is fetched, or your own with --data
    treebanks=gsd # UD Chinese GSD, which is fetched
    methods=baseline,tree_targets
}

# --size paper, as Zhang et al. 2019
paper() {
    corpus=ldc    # LDC's text and NIST's tests; name your copy with --data
    treebanks=ctb # name your copy with --treebanks ctb=DIR
    max_length=50
}

run_recipe "$@"
