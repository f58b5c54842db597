# The stages that make a data-bin: data, parser and prepare.

# preprocess_once TITLE LINK NAME COPY FLAGS...: set `ready` to the folder of a corpus or a treebank.
preprocess_once() {
    local title=$1 link=$2 flags=("$3" "${@:5}") copy=$4 content='' folder
    [[ ! -d $copy ]] || content=$(fingerprint "$copy")
    folder=$(version "$link" "$(key "${flags[@]}" "${content:-$copy}")")
    ready=$folder/files
    once "$title" "$folder/done" done run_preprocess "${flags[@]}" ${copy:+--local "$copy"}
}

run_preprocess() {
    rm -rf "$ready" "$ready".*.partial
    # The interpreter that fairseq-syntax runs on, with -P to keep it from a preprocess.py of the user's.
    PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} "$(dirname "$(realpath "$(command -v fairseq-syntax)")")/python3" \
        -P -m preprocess "$@" --out "$ready" --downloads "$work/downloads" | tee "${ready%/*}/report.txt" >&2
}

data_stage() {
    [[ ! -d $data || $work/ != "$(realpath "$data")"/* ]] || die "$work lies in $data, which would then change with every run. Give another --work."
    preprocess_once data "$experiment/data" "$corpus" "$data" -s "$source" -t "$target" --max-length "$max_length" "${preprocess[@]}"
    text=$ready
    local path
    test_sets=()
    for path in "$text"/test*.ref0; do test_sets+=("$(basename "$path" .ref0)"); done
}

# split_files FOLDER SPLIT SUFFIXES...: print the folder's files of that split, as we or UD name them.
split_files() {
    local folder=$1 split=$2 suffix path found=''
    for suffix in "${@:3}"; do
        for path in "$folder"/{,*[-_.]}"$split"{,-?}".$suffix"{,.gz}; do
            [[ ! -f $path || -f ${path%.gz} && $path == *.gz ]] || { printf '%s\n' "$path" && found=yes; }
        done
        [[ -z $found ]] || return 0
    done
}

# Set treebank_folders, fetching or converting those that go by a name.
find_treebanks() {
    local entries entry
    [[ ! -v treebank_folders ]] || return 0
    [[ -n $treebanks$usual_treebanks ]] || die "these methods need a parser. Give --treebanks, or --dependency-parser or --constituency-parser."
    IFS=, read -ra entries <<<"${treebanks:-$usual_treebanks}"
    for entry in "${entries[@]}"; do
        if [[ -d $entry ]]; then
            treebank_folders+=("$entry")
        elif [[ $entry =~ ^(ewt|gsd|ptb|ctb)(=(.+))?$ ]]; then
            preprocess_once "treebank ${BASH_REMATCH[1]}" "$work/treebanks/${BASH_REMATCH[1]}" "${BASH_REMATCH[1]}" "${BASH_REMATCH[3]}"
            treebank_folders+=("$ready")
        else
            die "$entry: no such folder. Check --treebanks."
        fi
    done
}

# treebank_files KIND: set train_files, and dev_files from the first treebank that has trees of this kind.
treebank_files() {
    local names suffixes folder formats=("conllu conllx conll")
    [[ $1 == dependency ]] || formats=(ptb "${formats[@]}") # without brackets, it learns converted dependency trees
    for names in "${formats[@]}"; do
        read -ra suffixes <<<"$names"
        train_files=() dev_files=()
        for folder in "${treebank_folders[@]}"; do
            mapfile -t -O "${#train_files[@]}" train_files < <(split_files "$folder" train "${suffixes[@]}")
            ((${#dev_files[@]})) || mapfile -t dev_files < <(split_files "$folder" dev "${suffixes[@]}")
        done
        ((${#train_files[@]} == 0 || ${#dev_files[@]} == 0)) || return 0
    done
    die "a $1 parser needs train.conllu and dev.conllu, and found no such pair in ${treebank_folders[*]}." \
        "If you have brackets, docs/corpora.md says how to convert them."
}

# find_parser LAYER: set `parser` to the folder of its parser, which is trained if need be, or to nothing.
find_parser() {
    local variant=${1#"${1%:*}"} flags=(--size "$size" ${parser_epochs:+--epochs "$parser_epochs"}) given suffix
    case ${1%:*} in
    states) parser_kind=dependency suffix=none ;;
    dependency) parser_kind=dependency suffix=conllu ;;
    constituency) parser_kind=constituency suffix=ptb ;;
    forest) parser_kind=constituency suffix=forest ;;
    esac
    [[ $parser_kind == dependency ]] && parser=$dependency_parser || parser=$constituency_parser
    case $variant in
    :untrained) flags=(--size "$size" --epochs 0) ;;
    :share*) flags+=(--share "${variant#:share}") ;;
    *)
        variant=''
        [[ -z $parser || -f $parser/parser.json ]] || die "$parser holds no parser. Check --$parser_kind-parser."
        [[ -z $parser && (-n $treebanks || ! -f $text/train.$source.$suffix) ]] || return 0
        ;;
    esac
    [[ -z $parser_encoder ]] || flags+=(--encoder "$parser_encoder")
    # A small parser always reads lower case, so that one serves every corpus of its language.
    if [[ $size == small ]] || [[ $(grep -m 1 '"lowercase":' "$text/text.json") == *true* ]]; then
        flags+=(--lowercase)
    fi
    if [[ $variant == :untrained && -n $parser && -z $parser_encoder ]]; then
        flags=(--untrained-like "$parser")
        given=$(fingerprint "$parser/parser.json")
    else
        find_treebanks
        treebank_files "$parser_kind"
        given=$(key "${flags[@]}" "$(fingerprint "${train_files[@]}" "${dev_files[@]}")")
        flags+=(--train "${train_files[@]}" --dev "${dev_files[@]}")
    fi
    parser=$(version "$work/parsers/$source/$parser_kind-$size${variant/:/-}" "$given")
    once "$parser_kind parser${variant/:/ }" "$parser/done" done train_parser "${flags[@]}"
}

train_parser() {
    rm -f "$parser/parser.json" # from a run that was killed before it had the scores
    fairseq-syntax train-parser "$parser_kind" "$@" --out "$parser" | tee "$parser/scores.txt" >&2
}

declare -A parser_of kind_of key_of name_of # by layer; the name is the one that it has in the data-bin

parser_stage() {
    local layer
    choose_layers
    for layer in "${layers[@]}"; do
        [[ $layer != words ]] || continue
        find_parser "$layer"
        parser_of[$layer]=$parser kind_of[$layer]=$parser_kind
    done
}

fingerprint_parser() { fingerprint "$1"/{parser.json,weights.safetensors}; }

prepare_stage() {
    local layer index options=("${prepare[@]}") forest_options=() live=''
    # These shape a forest alone, and `prepare` refuses them for other layers.
    for index in "${!prepare[@]}"; do
        [[ ${prepare[index]} =~ ^--(forest-margin|max-symbols)(=.*)?$ ]] || continue
        forest_options+=("${prepare[index]}") && unset 'options[index]'
        [[ -n ${BASH_REMATCH[2]} ]] || { forest_options+=("${prepare[index + 1]-}") && unset 'options[index + 1]'; }
    done
    [[ -f $text/bpe.$source ]] || options=(--subwords none "${options[@]}")
    # Models depend on the training and dev text alone, so a new test set trains and parses nothing else again.
    key_of[words]=$(key "${options[@]}" "$(fingerprint "$text"/{train,valid}.{"$source","$target"})")
    [[ -z $live_parser || ! -v 'parser_of[states]' ]] || live=$(fingerprint_parser "${parser_of[states]}")
    bin=$(version "$experiment/bin" "$(key "${key_of[words]}" "$live")")
    [[ -z $live ]] || options+=(--dependency-parser "${parser_of[states]}")
    mkdir -p "$bin/recipe"
    once "prepare text" "$bin/recipe/words" "${text#"$work"}" binarize "${options[@]}"
    for layer in "${!parser_of[@]}"; do
        if [[ $layer == states && -n $live ]]; then
            key_of[states]=$(key "${key_of[words]}" "$live") name_of[states]=states
        else
            prepare_layer
        fi
    done
}

binarize() {
    local prefixes=() set
    for set in "${test_sets[@]}"; do prefixes+=("$text/$set"); done
    rm -f "$bin"/test*.{bin,idx} # `prepare` never replaces binarized text
    cp "$text/text.json" "$bin"  # where `fairseq-syntax export` finds it
    fairseq-syntax prepare -s "$source" -t "$target" --trainpref "$text/train" --validpref "$text/valid" \
        --testpref "$(join , "${prefixes[@]}")" --destdir "$bin" --layers words "$@" >&2
}

# A layer is named after its key, so one from other inputs goes beside it, and earlier models keep theirs.
prepare_layer() {
    local flags=() origin annotation='' variant=${layer#"${layer%:*}"}
    [[ $layer != forest* ]] || flags+=("${forest_options[@]}")
    [[ ! $variant =~ ^:(random|chain)$ ]] || flags+=(--control "${variant#:}")
    if [[ -n ${parser_of[$layer]} ]]; then
        origin=$(fingerprint_parser "${parser_of[$layer]}")
    else
        origin=$(fingerprint "$text"/{train,valid}."$source".*) annotation=$(fingerprint "$text"/*."$source".*)
    fi
    key_of[$layer]=$(key "${key_of[words]}" "$origin" "${flags[@]}")
    name_of[$layer]=${layer%:*}:${variant#:}${variant:+-}${key_of[$layer]}
    [[ -z ${parser_of[$layer]} ]] || flags+=("--${kind_of[$layer]}-parser" "${parser_of[$layer]}")
    once "prepare $layer" "$bin/recipe/${name_of[$layer]}" "done$annotation" \
        fairseq-syntax prepare --destdir "$bin" --layers "${name_of[$layer]}" "${flags[@]}" >&2
}
