# shellcheck shell=bash
# The Dockerfile, built by buildah and run by podman, neither of which needs a daemon.

IMAGE=localhost/fcbiotype:$TORCH
STORAGE=(--root "$SCRATCH/storage" --runroot "$SCRATCH/storage-run" --storage-driver "${STORAGE_DRIVER:-overlay}")

test_docker() {
    build_docker_image
    need_reference
    local out=$SCRATCH/out-docker
    new_folder "$out"
    for level in participant group; do
        run_container --volume "$COHORT:/data:ro" --volume "$out:/out" "$IMAGE" /data /out $level "${OPTIONS[@]}"
    done
    matches_reference "user $STRANGER, no home, no network, read-only input and root" "$out"
    check_contents run_container --entrypoint= "$IMAGE"
}

build_docker_image() {
    local container start=$SECONDS
    if ! buildah "${STORAGE[@]}" inspect --type image localhost/base > /dev/null; then
        container=$(buildah "${STORAGE[@]}" from scratch)
        buildah "${STORAGE[@]}" add "$container" "$BASE" /
        buildah "${STORAGE[@]}" config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
        buildah "${STORAGE[@]}" commit --rm "$container" localhost/base
    fi
    choose_build_arguments
    buildah "${STORAGE[@]}" bud --isolation chroot --layers --pull-never --volume "$TORCH_MIRROR:/mnt:ro" \
        --build-arg BASE_IMAGE=localhost/base "${BUILD_ARGUMENTS[@]}" --tag "$IMAGE" "$CLONE"
    report "built in $((SECONDS - start)) s: $(buildah "${STORAGE[@]}" images --format '{{.Size}}' "$IMAGE")"
}

# The limits are low because root in a virtual machine may not raise them to podman's defaults.
run_container() {
    podman "${STORAGE[@]}" --runtime runc --cgroup-manager cgroupfs --events-backend none \
        run --rm --pull never --ulimit nofile=4096 --ulimit nproc=4096 \
        --network none --read-only --user "$STRANGER:$STRANGER" --passwd=false \
        --env 'OPENBLAS_*' --env 'OMP_*' --env 'MKL_*' "$@"
}
