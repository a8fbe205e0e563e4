# shellcheck shell=bash
# Singularity.def, built and run by Apptainer.

export APPTAINER_CACHEDIR=$SCRATCH/apptainer-cache
export APPTAINER_USERNS=1 # works where root lacks some capabilities, as in many virtual machines

test_singularity() {
    build_sif
    need_reference
    local out=$SCRATCH/out-singularity
    new_folder "$out"
    for level in participant group; do
        run_sif run --bind "$COHORT:/data:ro" --bind "$out:/out" "$SIF" /data /out $level "${OPTIONS[@]}"
    done
    matches_reference "--containall, no home, no network, read-only input" "$out"
    check_contents run_sif exec "$SIF"
    run_sif test "$SIF"
    apptainer run-help "$SIF" | grep -e --nv
}

build_sif() {
    local start=$SECONDS
    choose_build_arguments
    (cd "$CLONE" && apptainer build --force --bind "$TORCH_MIRROR:/mnt" --build-arg BOOTSTRAP=localimage \
        --build-arg "BASE_IMAGE=$BASE" "${BUILD_ARGUMENTS[@]}" "$SIF" Singularity.def)
    report "built in $((SECONDS - start)) s: $(du --si --apparent-size "$SIF" | cut -f 1)"
}

# It stays root outside the user namespace, as other users may have no access to FUSE to mount the image with.
run_sif() {
    local action=$1 settings
    shift
    mapfile -t settings < <(env | grep -E '^(OPENBLAS|OMP|MKL)_' | sed 's/^/APPTAINERENV_/')
    (cd / && env -i "PATH=$PATH" "${settings[@]}" \
        apptainer "$action" --userns --containall --no-home --net --network none "$@")
}
