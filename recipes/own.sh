#!/usr/bin/env bash
# Your own corpus: recipes/own.sh --source LANG --target LANG --data FILE --dependency-parser spacy:NAME
# Any flag of `fairseq-syntax experiment` can follow this script's name, and wins over the settings here.
# shellcheck source=recipes/common/recipe.sh
source "$(dirname "$0")/common/recipe.sh"

recipe=own
corpus=own

small() { :; }
strong() { methods=baseline,tree_targets; }
paper() { :; }

run_recipe "$@"
