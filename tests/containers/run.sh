#!/usr/bin/env bash
# Builds and runs the images, a one-node SLURM cluster and the installed package, from the last commit.
# Needs root on Debian 12, and micromamba unless apptainer and actionlint are installed.
#
#   run.sh [STAGE...]   or   STAGES="STAGE..." make test-containers
#
#   TORCH     the images' torch build: default (CUDA), or cpu for a quicker check
#   SCRATCH   where tools, images and logs are kept between runs
set -euo pipefail

HERE=$(cd "$(dirname "$0")" && pwd)
REPOSITORY=$(cd "$HERE/../.." && pwd)
VENV=${VENV:-$REPOSITORY/.venv}
SCRATCH=${SCRATCH:-${TMPDIR:-/tmp}/fcbiotype-containers}
TORCH=${TORCH:-default}
ALL_STAGES="lint package docker singularity slurm"

for part in common setup $ALL_STAGES; do
    # shellcheck source=/dev/null
    source "$HERE/$part.sh"
done

# Each step has a subshell and a log of its own. It is not run as a condition, which would turn `set -e` off.
run_step() {
    local log="$SCRATCH/logs/$1.log" start=$SECONDS status
    set +e
    (set -e && "$1") 3>&1 > "$log" 2>&1
    status=$?
    set -e
    if [ $status -ne 0 ]; then
        tail -n 30 "$log"
        fail "$1, after $((SECONDS - start)) s. Its log is $log"
    fi
    echo "$1: passed in $((SECONDS - start)) s"
}

main() {
    local stage stages=${*:-${STAGES:-$ALL_STAGES}}
    for stage in $stages; do
        [[ " $ALL_STAGES " == *" $stage "* ]] || fail "'$stage' is not one of: $ALL_STAGES"
    done
    [ "$(id -u)" -eq 0 ] || fail "this installs Debian packages and starts SLURM, so it needs root"
    mkdir -p "$SCRATCH/logs"
    run_step set_up
    for stage in $stages; do
        run_step "test_$stage"
    done
}

main "$@"
exit
