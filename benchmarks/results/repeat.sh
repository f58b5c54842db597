#!/usr/bin/env bash
# Trains and decodes the systems of docs/results.md, and records them in place of the rows that are there.
#     benchmarks/results/repeat.sh GUM MULTI30K [FLAG…]
# GUM is a folder with that treebank's train.conllu, train.ptb, dev.conllu and dev.ptb.
# Each joins one split's documents from the folders dep and const of amir-zeldes/gum.
# MULTI30K is a folder with that corpus's train, valid and 2016 test set, as train.en, train.de and so on.
# The flags, such as --jobs 2, go to every experiment. It needs Travatar,
# and spaCy's en_core_web_md, en_core_web_lg and zh_core_web_md.
set -euo pipefail
gum=$(realpath --canonicalize-existing "${1:?name the folder of the GUM treebank}")
multi30k=$(realpath --canonicalize-existing "${2:?name the folder of Multi30k}")
cd "$(dirname "$0")/../.."

flags=(--treebanks "ewt,$gum" --bleu-tokenizer none "${@:3}" --work work --until generate)
english=(--dependency-parser spacy:en_core_web_lg)
distilbert=(--parser-encoder distilbert/distilbert-base-uncased --parser-epochs 1 --name distilbert)
scaled=(--name scaled --set model.no_frequency_bias=true)
# A run's own flags come last, so that they win over the script's arguments.
run() { .venv/bin/fairseq-syntax experiment "$1" "${flags[@]}" "${@:2}"; }

targets() {
    run "$1" --backbone transformer --name targets --methods baseline,tree_targets \
        --dependency-parser spacy:en_core_web_md "${@:2}"
}
targets en-ja --corpus tanaka_full --sample 50000 --controls --seeds 1,2,3
targets en-de --data "$multi30k" --bleu-tokenizer 13a

run en-de --data "$multi30k" --base-model hf:google-t5/t5-small --dependency-parser spacy:en_core_web_md \
    --name t5-small --methods baseline,tree_targets --updates 300 --batch-size 32 --bleu-tokenizer 13a

tanaka() {
    run en-ja --corpus tanaka_full --sample 50000 --set "optimization.lr=[$1]" --reliance "${@:2}"
}
tanaka 0.008 "${scaled[@]}" --dependency-parser spacy:en_core_web_md --methods baseline,tree_targets \
    --set tree_targets:model.objective_warmup=0
tanaka 0.008 --name frequencies --methods baseline
tanaka 0.008 --methods baseline --seeds 1,2,3
tanaka 0.008 "${english[@]}" --methods sawr-added,grafted
tanaka 0.008 "${english[@]}" --methods tree_gru-added --controls --seeds 1,2,3
tanaka 0.005 "${english[@]}" --methods sawr
tanaka 0.008 "${distilbert[@]}" --methods sawr-added --controls --treebanks ewt --seeds 1,2,3
tanaka 0.008 "${distilbert[@]}" --methods forest_soa-added,forest_spans --controls --seeds 1,2,3

less_data() { tanaka 0.008 --sample 10000 --updates 2000 --set model.dropout=0.5 "$@"; }
less_data --methods baseline --name 10k
less_data "${distilbert[@]}" --name 10k-distilbert --methods sawr-added --controls --treebanks ewt

kftt() {
    run en-ja --corpus kftt_raw --sample 100000 "${english[@]}" --updates 4000 --set model.dropout=0.1 \
        --preprocess --source-merges --preprocess 8000 --prepare --thresholdtgt --prepare 5 "$@"
}
kftt "${scaled[@]}" --methods baseline,forest_soa
kftt --methods baseline,sawr,sawr-added,tree_gru-added,tree_gru-added-random,forest_spans --reliance
kftt --methods forest_soa-added-1best --controls --reliance

tanaka 0.002 --backbone transformer --methods stock
continued() {
    tanaka 0.001 "${distilbert[@]}" --name transformer-continued --updates 1250 --seeds 1,2,3 \
        --base-model work/en-ja/tanaka_full-small/transformer/stock/seed1/checkpoint_best.pt \
        --set lr_scheduler._name=polynomial_decay --set lr_scheduler.warmup_updates=200 "$@"
}
continued --methods baseline,sawr --controls --treebanks ewt
continued --methods forest_spans

chinese() {
    run zh-en --corpus coursera --max-length 50 --set model.dropout=0.1 --dependency-parser spacy:zh_core_web_md --reliance "$@"
}
chinese --methods baseline,sawr --controls --seeds 1,2
chinese --methods sawr-added

structural() { run en-ja --corpus structural --updates 2000 "$@"; }
structural "${english[@]}" --methods baseline,sawr-added,tree_gru-added,grafted,grafted-random --reliance
structural "${distilbert[@]}" --methods forest_soa-added,forest_spans --reliance
structural "${distilbert[@]}" --methods forest_to_string

.venv/bin/python -m benchmarks.results --replace work/*/*/*/*/seed?
