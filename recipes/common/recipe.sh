# Hands a recipe's settings to `fairseq-syntax experiment`. A setting has the name of its flag, with _ for -.
# A recipe sets `recipe`, `source` and `target`, and its other settings in the functions `small`, `strong` and `paper`.
set -euo pipefail
recipes=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
root=$(dirname "$recipes")

run_recipe() {
    local values=(studies backbone seeds base_model user_dir data sample subwords dependency_parser
        constituency_parser parser_epochs parser_encoder updates batch_size batch_tokens beam lenpen devices work name
        until vocabulary_size held_out encoding max_ratio metrics bleu_tokenizer)
    local switches=(controls live_parser reliance dev_only keep_repeats tokenized lowercase tensorboard)
    local size=small before='' word
    local flags=(--without-defaults pair)
    # A copy of this folder has a link that leads nowhere, and then the installed package's configs are used.
    [[ ! -d $recipes/configs ]] || flags+=(--configs "$recipes/configs")
    for word; do
        [[ $before != --size && $word != --size=* ]] || size=${word#--size=}
        before=$word
    done
    unset methods max_length treebanks "${values[@]}" "${switches[@]}"
    # A recipe adds to these lists with +=. One that replaces the first two drops the size's vocabulary flags.
    preprocess=(usual) prepare=(usual) overrides=() scoring=() definitions=()
    if [[ $size =~ ^(small|strong|paper)$ ]]; then
        declare -F "$size" >/dev/null || { echo "error: $0 has no settings for --size $size. Add a function $size to it." >&2 && exit 1; }
        "$size"
    fi

    flags+=("--source=${source-}" "--target=${target-}" "--corpus=${corpus-}" "--methods=${methods-}")
    flags+=(${max_length:+"--max-length=$max_length"} "--default-treebanks=${treebanks-}")
    for word in "${values[@]}"; do [[ -z ${!word-} ]] || flags+=("--${word//_/-}=${!word}"); done
    for word in "${switches[@]}"; do [[ -z ${!word-} ]] || flags+=("--${word//_/-}"); done
    [[ ${preprocess[0]-} == usual ]] && unset 'preprocess[0]' || flags+=(--without-defaults preprocess)
    [[ ${prepare[0]-} == usual ]] && unset 'prepare[0]' || flags+=(--without-defaults prepare)
    flags+=("${preprocess[@]/#/--preprocess=}" "${prepare[@]/#/--prepare=}")
    flags+=("${overrides[@]/#/--set=}" "${scoring[@]/#/--compare=}" "${definitions[@]/#/--define=}")

    command -v fairseq-syntax >/dev/null || PATH=$root/.venv/bin:$PATH
    command -v fairseq-syntax >/dev/null || { echo "error: fairseq-syntax is not on the PATH. Activate its environment, or in the clone run: make install" >&2 && exit 1; }
    exec fairseq-syntax experiment "$recipe" "${flags[@]}" "$@"
}
