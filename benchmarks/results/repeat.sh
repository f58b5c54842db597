#!/usr/bin/env bash
# Trains, decodes and records every system of docs/results.md. Its arguments go to recipes/en-ja.sh, but for --work.
set -euo pipefail
cd "$(dirname "$0")/../.."

recipe() { recipes/en-ja.sh "$@" --work work --until generate; }
recipe "$@" --methods baseline,sawr --controls --seeds 1,2,3 --studies ensembles
recipe "$@" --methods stock,forest_soa,forest_soa-1best --studies hybrid
recipe "$@" --methods syntax_factors,tree_to_sequence,sawr_tree_linear
recipe "$@" --methods baseline,sawr --backbone transformer
recipe "$@" --methods sawr --parser-encoder distilbert/distilbert-base-uncased --parser-epochs 1 \
    --set model.sawr_scale=0.1 --name distilbert
.venv/bin/python -m benchmarks.results work/en-ja/tanaka-small/{lstm/*/{seed?,ensemble},{transformer,distilbert}/*/seed?}
