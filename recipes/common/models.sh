# The stages that train and decode.

declare -A run_of members_of # folders and checkpoints, by SYSTEM/SEED
ensembles=()

train_stage() {
    local seed system configs=$root/fairseq_syntax/experiment/configs files text_of_configs earlier
    # Seed by seed, so that an unfinished run has a whole comparison early.
    for seed in "${seed_list[@]}"; do
        for system in "${systems[@]}"; do
            describe "$system"
            files=("$configs"/{base,"${backbone}_$size","pair/${recipe}_$size"}.yaml)
            [[ $method != stock ]] || files+=("$configs/stock/$size.yaml")
            text_of_configs=$(sed '/^#/d' "${files[@]}")
            # A method's own rate counts as one more config, which is how the keys of existing work folders have it.
            [[ -z $rate ]] || text_of_configs+=$'\noptimization:\n'"  lr: [$rate]"
            ! is_corrected || text_of_configs+=$'\ncorrected'
            [[ $layer == words ]] || settings=("+model.syntax_layer='${name_of[$layer]}'" "${settings[@]}")
            [[ -z $second_layer ]] || settings=("+model.$second_field='${name_of[$second_layer]}'" "${settings[@]}")
            settings=("pair=${recipe}_$size" "+model._name=$arch" "common.seed=$seed" ${updates:+"optimization.max_update=$updates"} "${settings[@]}")
            earlier=$(realpath -m "$experiment/$name/$system/seed$seed")
            run=$(version "$experiment/$name/$system/seed$seed" \
                "$(key "${key_of[$layer]}${second_layer:+${key_of[$second_layer]}}" "$batch_size" "${settings[@]}" "$text_of_configs")")
            ! is_corrected || note_correction
            once "train $system, seed $seed" "$run/trained" done train
            run_of[$system/$seed]=$run members_of[$system/$seed]=$run/checkpoint_best.pt
        done
    done
}

is_corrected() { [[ " ${CORRECTED[*]} " == *" $method "* ]]; }

# Say why a system trains again, if its earlier model is from before the correction.
note_correction() {
    touch "$run/corrected"
    [[ -d $earlier && ! -e $earlier/corrected ]] || return 0
    say "$system, seed $seed: the Tree-GRU's first weights were corrected, so it trains again. The earlier model stays in $earlier"
}

train() {
    local TIMEFORMAT='%0R %0U %0S' # the attempt's seconds: on the clock, in the program, in the system
    note_commit "$run"
    { time run_hydra 2>&3; } 3>&2 2>>"$run/seconds"
}

note_commit() { git -C "$root" describe --always --dirty >"$1/commit" 2>/dev/null || echo unknown >"$1/commit"; }

run_hydra() (
    logged "$run/train.log" '\]\[(train_inner|valid)\]' \
        fairseq-hydra-train --config-dir "$root/fairseq_syntax/experiment/configs" --config-name "${backbone}_$size" \
        "task.data='$bin'" "checkpoint.save_dir='$run'" "hydra.run.dir='$run'" "common.user_dir='$user_dir'" \
        "dataset.batch_size=$((batch_size / world_size))" "distributed_training.distributed_world_size=$world_size" \
        "${settings[@]}"
)

# add_ensemble NAME MEMBERS...: each member is SYSTEM/SEED.
add_ensemble() {
    local ensemble=$1 member paths=() folder
    for member in "${@:2}"; do paths+=("${members_of[$member]}"); done
    ensembles+=("$ensemble")
    members_of[$ensemble/${seed_list[0]}]=$(join : "${paths[@]}")
    folder=$(version "$experiment/$name/$ensemble/ensemble" "$(key "${paths[@]#"$experiment"}")")
    run_of[$ensemble/${seed_list[0]}]=$folder
    printf '%s\n' "${@:2}" >"$folder/members"
    [[ -e $folder/commit ]] || note_commit "$folder"
}

generate_stage() {
    local system id index three=("${seed_list[@]:0:3}")
    if studying ensembles; then
        for system in "${chosen[@]}"; do add_ensemble "$system-x3" "${three[@]/#/$system/}"; done
    fi
    if studying hybrid; then add_ensemble hybrid "${HYBRID[@]/%//${seed_list[0]}}"; fi
    sets=(valid)
    [[ -n $dev_only ]] || sets+=("${test_sets[@]}")
    splits=(valid test) # fairseq's names for them
    for ((index = 1; index < ${#test_sets[@]}; index++)); do splits+=("test$index"); done
    for id in "${!run_of[@]}"; do
        for index in "${!sets[@]}"; do
            run=${run_of[$id]}
            once "generate ${sets[index]} with ${id/\//, seed }" "$run/${sets[index]}.done" \
                "$(fingerprint "$text/${sets[index]}.$source"{,.[a-z]*})" generate "$id" "$index"
        done
    done
}

generate() {
    local output=$run/${sets[$2]}.out
    logged "$run/generate.log" 'Translated' fairseq-generate "$bin" --user-dir "$user_dir" --task syntax_translation \
        --path "${members_of[$1]}" --gen-subset "${splits[$2]}" --beam 5 --batch-size 64 --print-alignment soft \
        --distributed-world-size 1 --results-path "$run/unfinished"
    mv "$run/unfinished/generate-${splits[$2]}.txt" "$output"
    rmdir --ignore-fail-on-non-empty "$run/unfinished"
}
