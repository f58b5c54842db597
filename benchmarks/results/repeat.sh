#!/usr/bin/env bash
# Trains, decodes and records every system of docs/results.md. Its arguments go to recipes/en-ja.sh, but for --work.
set -euo pipefail
cd "$(dirname "$0")/../.."

recipe() { recipes/en-ja.sh "$@" --work work --until generate; }
recipe "$@" --methods baseline,sawr --controls --seeds 1,2,3 --studies ensembles
recipe "$@" --methods stock,forest_soa,forest_soa-1best --studies hybrid
recipe "$@" --methods baseline,sawr --backbone transformer
.venv/bin/python -m benchmarks.results work/en-ja/tanaka-small/{lstm/*/{seed?,ensemble},transformer/*/seed?}
