# shellcheck shell=bash disable=SC2034
# What the stages share: folders, the cohort, and the results that every way of running must match.

CLONE=$SCRATCH/clone
BASE=$SCRATCH/base
TORCH_MIRROR=$SCRATCH/torch-index
COHORT=$SCRATCH/cohort/fmriprep
REFERENCE=$SCRATCH/cohort/out
SIF=$SCRATCH/fcbiotype-$TORCH.sif
STRANGER=43210 # a user id with no name and no home
COHORT_SIZE=(--patients 12 --controls 12 --frames 150)
OPTIONS=(--epochs 2 --permutations 20 --covariates age sex)
SHARED_ATLASES=$REPOSITORY/../shared/data/atlases
TEST_ATLASES=(Schaefer100 Schaefer400) # the shared folder has these two in all four spaces
export FCBIOTYPE_ATLAS_DIR=$SCRATCH/atlases # communities are named after them, so outside must have what the images have
export PATH=$PATH:$SCRATCH/tools/bin:$SCRATCH/conda/bin:/usr/sbin

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# To the terminal as well as the log.
report() {
    echo "  $*"
    echo "  $*" >&3
}

new_folder() {
    rm -rf "$1"
    mkdir -p "$1"
    chmod 777 "$1"
}

wait_for() {
    local deadline=$((SECONDS + 1800))
    until "$@"; do
        [ $SECONDS -lt $deadline ] || fail "timed out waiting for: $*"
        sleep 0.2
    done
}

# The committed code on the development environment's packages.
committed_python() {
    PYTHONPATH=$CLONE "$VENV/bin/python" -P "$@"
}

need_reference() {
    [ ! -e "$REFERENCE.complete" ] || return 0
    rm -rf "$SCRATCH/cohort"
    local source=()
    [ ! -d "$SHARED_ATLASES" ] || source=(--source "$SHARED_ATLASES" --atlases "${TEST_ATLASES[@]}")
    "$VENV/bin/fcbiotype-atlases" "$FCBIOTYPE_ATLAS_DIR" "${source[@]}"
    committed_python -c 'from bids_app.cli.demo import main; raise SystemExit(main())' \
        "$SCRATCH/cohort" --simulate-only "${COHORT_SIZE[@]}"
    for level in participant group; do
        committed_python -m bids_app "$COHORT" "$REFERENCE" $level "${OPTIONS[@]}"
    done
    touch "$REFERENCE.complete"
}

matches_reference() {
    local verdict
    verdict=$("$VENV/bin/python" "$HERE/compare.py" "$REFERENCE" "$2")
    report "$1: $verdict"
}

# Takes the command that runs a program in the image.
check_contents() {
    local cuda
    cuda=$("$@" python -c 'import torch; print(torch.version.cuda)')
    report "torch's CUDA: $cuda"
    if [ "$TORCH" = cpu ]; then [ "$cuda" = None ]; else [ "$cuda" != None ]; fi
    local digest='
import hashlib, pathlib, bids_app
files = sorted(pathlib.Path(bids_app.__file__).parent.rglob("*.py"))
print(hashlib.sha256(b"".join(map(pathlib.Path.read_bytes, files))).hexdigest())'
    [ "$("$@" python -c "$digest")" = "$(committed_python -c "$digest")" ] || fail "the image has other code than the commit"
    "$@" python -c '
from bids_app.atlases import schaefer
assert all(len(schaefer.load_schaefer("Schaefer400", space, None)) == 400 for space in schaefer.SPACES)'
}

# Sets BUILD_ARGUMENTS, which both recipes take. The mirror of torch is mounted at /mnt.
choose_build_arguments() {
    BUILD_ARGUMENTS=(--build-arg "TORCH=$TORCH" --build-arg "REVISION=$(git -C "$CLONE" rev-parse HEAD)")
    if [ -d "$TORCH_MIRROR/$TORCH" ]; then
        BUILD_ARGUMENTS+=(--build-arg TORCH_INDEX=file:///mnt)
    fi
    if [ -d "$SHARED_ATLASES" ]; then
        cp -rT "$SHARED_ATLASES" "$CLONE/containers/atlases"
        BUILD_ARGUMENTS+=(--build-arg ATLAS_SOURCE=containers/atlases --build-arg "ATLASES=${TEST_ATLASES[*]}")
    fi
}
