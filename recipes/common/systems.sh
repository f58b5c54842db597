# Which systems a run compares. A system is METHOD or METHOD-VARIANT.

declare -A LAYER_OF=(
    [baseline]=words [stock]=words [sawr]=states [tree_gru]=dependency [tree_linear]=dependency
    [forest_noscore]=forest [forest_soe]=forest [forest_soa]=forest [forest_spans]=forest
    [tree_parallel]=constituency [tree_hierarchical]=constituency [tree_to_sequence]=constituency
    [bidirectional_tree]=constituency [dependency_context]=dependency [syntax_factors]=dependency
    [syntax_gcn]=dependency [pascal]=dependency
    [sawr_tree_gru]=dependency [sawr_tree_linear]=dependency [sawr_forest_soa]=forest
)
HYBRID=(sawr tree_gru tree_linear)
# Methods whose first weights were mended after release e03dc62. Their models from before are trained again.
CORRECTED=(tree_gru sawr_tree_gru)
SHARES=(60 20 10) # percent of the treebank: the 30K, 10K and 5K of 50K sentences of Zhang et al.

# describe SYSTEM: set its method, arch, layer, control (another system), rate (if it has its own) and settings for Hydra.
# A method with a second layer also gets that, and the field of its config that names it.
describe() {
    method=${1%%-*}
    [[ -n $method && -v "LAYER_OF[$method]" ]] || die "\"$method\" is no method. Choose from: $(printf '%s\n' "${!LAYER_OF[@]}" | sort | xargs)"
    local variant=${1#"$method"} kind=${LAYER_OF[$method]}
    layer=$kind control='' settings=()
    case $kind$variant in
    words) ;;
    states | states-share[1-9] | states-share[1-9][0-9]) layer=$kind${variant/-/:} control=$method-untrained ;;
    states-finetuned) settings=(+model.finetune_parser=true) ;;
    dependency | dependency-share[1-9] | dependency-share[1-9][0-9] | constituency | forest)
        layer=$kind${variant/-/:} control=$method-random
        ;;
    dependency-constituency | forest-1best) layer=constituency control=$1-random ;;
    states-untrained | dependency-random | dependency-chain | constituency-random | constituency-chain | forest-random | forest-chain)
        layer=$kind${variant/-/:}
        ;;
    dependency-constituency-random | dependency-constituency-chain | forest-1best-random | forest-1best-chain)
        layer=constituency:${1##*-}
        ;;
    *) die "$method has no variant \"${variant#-}\". docs/recipes.md lists the variants." ;;
    esac
    [[ $variant != -constituency* || $method == *tree_linear ]] || die "$method reads dependency trees only."
    case $method in
    sawr_*) second_field=lower_layer second_layer=states ;;
    syntax_factors) second_field=tag_layer second_layer=constituency ;;
    *) second_field='' second_layer='' ;;
    esac
    if [[ $method == syntax_factors && -z $treebanks$usual_treebanks$constituency_parser && ! -f ${text-}/train.$source.ptb ]]; then
        second_layer='' settings+=(+model.tag_layer=none)
    fi
    if [[ $second_layer && $layer =~ :(random|chain)$ ]]; then # a control has no syntax in either layer
        [[ $second_layer == states ]] && second_layer+=:untrained || second_layer+=${BASH_REMATCH[0]}
    fi

    case $backbone:$method in
    lstm:stock) arch=lstm settings=("stock=$size") ;;
    *:stock) die "stock is fairseq's own lstm, so it needs --backbone lstm." ;;
    lstm:pascal) die "pascal needs --backbone transformer." ;;
    transformer:* | lstm:baseline | lstm:sawr) arch=${backbone}_$method ;;
    *) arch=$method ;;
    esac
    [[ $size == paper || $method == stock ]] || arch+=_small
    local tuned=$arch
    [[ $arch != sawr_*_small ]] || tuned=lstm_sawr_small # a combined method trains at SAWR's rate
    rate=$(awk -v arch="${tuned#lstm_}" '$1 "_small" == arch && $2 == "lr" { print $3 }' "$root/fairseq_syntax/models/presets.tsv")
    [[ -z $rate ]] || settings+=("+tuned=$tuned")
    [[ $layer != states && $second_layer != states || -z $live_parser ]] || settings+=(+model.live_parser=true)
    local override
    for override in "${overrides[@]}"; do
        if [[ ${override%%=*} != *:* ]]; then
            settings+=("$override")
        elif [[ ${override%%:*} == "$method" || ${override%%:*} == "$1" ]]; then
            settings+=("${override#*:}")
        fi
    done
}

studying() { [[ ,$studies, == *,$1,* ]]; }

add_systems() {
    local system
    for system; do
        describe "$system"
        [[ " ${systems[*]} " == *" $system "* ]] || systems+=("$system")
    done
}

choose_systems() {
    local system override definition
    for definition in "${definitions[@]}"; do
        expect --define "$definition" '[a-z0-9_]+=(states|dependency|constituency|forest)'
        LAYER_OF[${definition%=*}]=${definition#*=}
    done
    systems=()
    IFS=, read -ra chosen <<<"$methods"
    add_systems "${chosen[@]}"
    chosen=("${systems[@]}") # each once
    if studying finetune; then add_systems sawr sawr-finetuned; fi
    if studying parser-quality; then add_systems sawr "${SHARES[@]/#/sawr-share}"; fi
    if studying grid; then add_systems forest_{noscore,soe,soa}-1best forest_{noscore,soe,soa}; fi
    if studying hybrid; then add_systems "${HYBRID[@]}"; fi
    ! studying ensembles || ((${#seed_list[@]} >= 3)) || die "three-of-a-kind ensembles need three seeds. Add --seeds 1,2,3"
    for system in "${systems[@]}"; do
        describe "$system"
        [[ -z $controls || -z $control ]] || add_systems "$control"
    done
    for override in "${overrides[@]}"; do
        [[ ${override%%=*} != *:* ]] || describe "${override%%:*}"
    done
}

# After the data stage, which shows what annotation the corpus has.
choose_layers() {
    local system
    mapfile -t layers < <(for system in "${systems[@]}"; do describe "$system" && printf '%s\n' "$layer" ${second_layer:+"$second_layer"}; done | sort -u)
}
