#!/usr/bin/env bash
# Trains, decodes and records the systems of docs/results.md. It needs spaCy's en_core_web_lg.
# Its arguments go to every experiment, as in: --treebanks ewt,gum-open,gum-restricted --jobs 2
set -euo pipefail
cd "$(dirname "$0")/../.."

flags=("$@" --work work --until generate)
english=(--dependency-parser spacy:en_core_web_lg)
run() { .venv/bin/fairseq-syntax experiment "$@" "${flags[@]}"; }

run en-ja --corpus tanaka_full --sample 50000 "${english[@]}" --methods baseline \
    --set 'optimization.lr=[0.008]' --set model.dropout=0.1

run en-ja --corpus structural "${english[@]}" --updates 2000 --methods baseline,sawr-added,grafted --reliance

older() { run en-ja --corpus tanaka "$@"; }
older --methods baseline,sawr --controls --seeds 1,2,3 --studies ensembles
older --methods stock,forest_soa,forest_soa-1best --studies hybrid
older --methods syntax_factors,tree_to_sequence,sawr_tree_linear
older --methods baseline,sawr --backbone transformer
older --methods sawr --parser-encoder distilbert/distilbert-base-uncased --parser-epochs 1 \
    --set model.sawr_scale=0.1 --name distilbert

.venv/bin/python -m benchmarks.results work/*/*/*/*/seed? work/*/*/*/*/ensemble
