# The options of every recipe.

usage() {
    sed -n '2s/^# //p' "$0"
    cat <<'END'

What to compare
  --methods A,B      the first is the baseline (default: baseline,sawr,tree_gru,tree_linear;
                     for en-ja and en-zh at paper size, baseline,forest_soa)
  --controls         add each method's control, which has its size and no syntax
  --studies A,B      finetune, ensembles, hybrid, parser-quality, grid
  --backbone NAME    lstm (default) or transformer
  --size NAME        small (default) or paper
  --seeds 1,2,3      default: 1
  --user-dir DIR, --define METHOD=LAYER
                     a method of your own, and the kind of layer that it reads
Data
  --corpus NAME      see python -m preprocess --help
  --data DIR         your copy of it; a public corpus is fetched without this
  --source LANG, --target LANG
  --max-length N     drop training pairs with more words
  --preprocess FLAG  pass one argument to python -m preprocess; repeatable
  --prepare FLAG     pass one argument to fairseq-syntax prepare; repeatable
Parsers
  --treebanks A,B    ewt, gsd, NAME=DIR for a local copy, or a folder with train and dev files
  --dependency-parser DIR, --constituency-parser DIR
  --parser-epochs N
  --parser-encoder NAME  a Hugging Face model, or its folder, to build the parsers on
  --live-parser      store no states, and let SAWR parse as it trains
Training
  --updates N
  --batch-size N     sentences in an update, over all devices
  --devices LIST     cpu, or GPU numbers such as 0,1 (default: one GPU if there is one)
  --set OVERRIDE     a Hydra override for all systems, or NAME:OVERRIDE for one method or variant; repeatable
Running
  --compare FLAG     pass one argument to fairseq-syntax compare; repeatable
  --work DIR         default: work
  --name NAME        the folder of these models and their report (default: the backbone)
  --dev-only         leave the test sets alone, as tuning should
  --until STAGE      data, parser, prepare, train, generate or compare
END
}

read_options() {
    # The recipe's defaults depend on the size, and the other options win over them.
    size=small
    parse_options "$@"
    expect --size "$size" 'small|paper'
    methods=baseline,sawr,tree_gru,tree_linear studies='' backbone=lstm seeds=1 controls=''
    data='' treebanks='' dependency_parser='' constituency_parser='' parser_epochs='' parser_encoder='' live_parser=''
    max_length=100 updates='' devices='' work=work name='' dev_only='' until=compare
    batch_size=$(sed -n 's/^  batch_size: //p' "$root/fairseq_syntax/experiment/configs/base.yaml")
    if [[ $size == small ]]; then
        preprocess=(--target-merges 4000) prepare=(--thresholdsrc 2)
    else
        preprocess=(--target-merges 32000) prepare=(--nwordssrc 50000 --nwordstgt 32000)
    fi
    overrides=() scoring=() definitions=() user_dir=fairseq_syntax
    "$size"
    usual_treebanks=$treebanks treebanks=''
    parse_options "$@"
    if [[ ! ${scoring[*]} =~ --(tokenize|multi-bleu) ]]; then
        [[ $size == small ]] && scoring+=(--tokenize none) || scoring+=(--multi-bleu)
    fi
    check_options
}

parse_options() {
    local option
    while (($#)); do
        [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
        option=${1#--}
        option=${option//-/_}
        case $1 in
        -h | --help) usage && exit ;;
        --controls | --live-parser | --dev-only) printf -v "$option" yes && shift && continue ;;
        --methods | --studies | --backbone | --size | --seeds | --corpus | --data | --source | --target | \
            --max-length | --treebanks | --dependency-parser | --constituency-parser | --parser-epochs | \
            --updates | --batch-size | --devices | --parser-encoder | --user-dir | --work | --name | --until) printf -v "$option" %s "${2-}" ;;
        --preprocess) preprocess+=("${2-}") ;;
        --prepare) prepare+=("${2-}") ;;
        --compare) scoring+=("${2-}") ;;
        --define) definitions+=("${2-}") ;;
        --set) overrides+=("${2-}") ;;
        *) die "$1 is no option. See $0 --help" ;;
        esac
        [[ -n ${2-} ]] || die "$1 needs a value."
        shift 2
    done
}

expect() { [[ $2 =~ ^($3)$ ]] || die "$1 cannot be \"$2\". See $0 --help"; }

check_options() {
    local number='[1-9][0-9]*' word='[A-Za-z0-9_]+' study='(finetune|ensembles|hybrid|parser-quality|grid)' option
    [[ -n ${source-} && -n ${target-} ]] || die "name the languages with --source and --target."
    name=${name:-$backbone}
    for option in source target corpus; do expect "--$option" "${!option}" "$word"; done
    for option in max_length batch_size; do expect "--${option/_/-}" "${!option}" "$number"; done
    expect --name "$name" '[A-Za-z0-9_][A-Za-z0-9_.-]*'
    expect --backbone "$backbone" 'lstm|transformer'
    expect --studies "$studies" "($study(,$study)*)?"
    expect --seeds "$seeds" "$number(,$number)*"
    expect --updates "$updates" "($number)?"
    expect --parser-epochs "$parser_epochs" "($number)?"
    expect --devices "$devices" '(cpu|[0-9]+(,[0-9]+)*)?'
    expect --until "$until" "$(join '|' "${STAGES[@]}")"
    mapfile -t seed_list < <(tr , '\n' <<<"$seeds" | awk '!seen[$0]++')

    local commas=${devices//[^,]/}
    world_size=$((${#commas} + 1))
    ((batch_size % world_size == 0)) || die "$batch_size sentences do not divide among $world_size devices. Give a --batch-size that does."
    [[ -z $devices ]] || export CUDA_VISIBLE_DEVICES=${devices#cpu}

    [[ $user_dir == fairseq_syntax ]] || user_dir=$(realpath -e "$user_dir") || die "--user-dir names no folder."
    mkdir -p "$work"
    work=$(cd "$work" && pwd)
    [[ $work != *[:,\'\\\$]* ]] || die "fairseq and Hydra cannot take a path with : , ' \\ or \$, as $work has. Give another --work."
    experiment=$work/$source-$target/$corpus-$size
}
