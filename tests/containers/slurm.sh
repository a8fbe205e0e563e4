# shellcheck shell=bash
# fcbiotype-slurm on a one-node cluster that listens on 127.0.0.1 only. It uses the singularity stage's image.

CLUSTER=$SCRATCH/cluster
export SLURM_CONF=$CLUSTER/slurm.conf
MAX_ARRAY_SIZE=6
# shellcheck disable=SC2016 # the name must reach the jobs as it is
AWKWARD_NAME='a "b'\'' $(touch c) %j é,d:e'
SMALL_JOBS=(--mem 2G --group-cpus 1 --group-mem 4G)

test_slurm() {
    [ -e "$SIF" ] || fail "$SIF does not exist. Run the singularity stage first."
    need_reference
    trap stop_cluster EXIT
    start_cluster
    mkdir "$CLUSTER/$AWKWARD_NAME"
    cd "$CLUSTER/$AWKWARD_NAME" || return
    check_limits
    check_resubmission
    check_image
    [ -z "$(find "$CLUSTER" -name c)" ] || fail "a path was run as a command"
}

start_cluster() {
    new_folder "$CLUSTER"
    chmod 755 "$CLUSTER"
    mkdir "$CLUSTER/state" "$CLUSTER/spool"
    mungekey --create --keyfile "$CLUSTER/munge.key"
    # It claims more CPUs than it may have, and a GPU that is only a device file.
    echo "Name=gpu File=/dev/null" > "$CLUSTER/gres.conf"
    cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$CLUSTER/munge.socket
StateSaveLocation=$CLUSTER/state
SlurmdSpoolDir=$CLUSTER/spool
SlurmctldPidFile=$CLUSTER/slurmctld.pid
SlurmdPidFile=$CLUSTER/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MaxArraySize=$MAX_ARRAY_SIZE
MinJobAge=3600
GresTypes=gpu
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000 Gres=gpu:1
PartitionName=all Nodes=node Default=YES State=UP
CONF
    munged --foreground --force --key-file "$CLUSTER/munge.key" --socket "$CLUSTER/munge.socket" \
        --pid-file "$CLUSTER/munged.pid" --seed-file "$CLUSTER/munge.seed" > "$CLUSTER/munged.log" 2>&1 &
    wait_for test -S "$CLUSTER/munge.socket"
    slurmctld -D > "$CLUSTER/slurmctld.log" 2>&1 &
    slurmd -D -N node > "$CLUSTER/slurmd.log" 2>&1 &
    wait_for node_is_idle
    ss --no-header --listening --tcp --numeric '( sport = 16817 or sport = 16818 )' > "$CLUSTER/listening"
    if grep -v ' 127\.0\.0\.1:' "$CLUSTER/listening"; then fail "SLURM listens beyond 127.0.0.1"; fi
}

# shellcheck disable=SC2046 # one word for each daemon
stop_cluster() {
    if scancel --partition all; then wait_for queue_is_empty; fi
    kill $(jobs -p) || true
    wait
}

node_is_idle() {
    [ "$(jobs -rp | wc -l)" -eq 3 ] || fail "a daemon has ended. Their logs are in $CLUSTER"
    [ "$(sinfo --noheader --format %t)" = idle ]
}

queue_is_empty() {
    [ -z "$(squeue --noheader)" ]
}

# In the order of submission, such as "CANCELLED COMPLETED".
states_of() {
    squeue --noheader --array --states all --jobs "$1" --sort i --format %T | xargs
}

expect() {
    [ "$1" = "$2" ] || fail "expected '$2', found '$1'"
}

# Runs a command that submits, and sets ARRAY, GROUP and LOGS from what it prints.
submit() {
    local said
    said=$("$@")
    echo "$said"
    ARRAY=$(sed -n 's/^Submitted job array \([0-9]*\).*/\1/p' <<< "$said")
    GROUP=$(sed -n 's/^Submitted group job \([0-9]*\).*/\1/p' <<< "$said")
    LOGS=${said##*The logs will be in }
}

has_ended() {
    ! grep -qx "$1" <<< "$(squeue --noheader --array --format %i)"
}

check_limits() {
    local ask='from bids_app.runtime.limits import *; print(available_cpus(), available_memory_mb())'
    printf '#!/bin/sh\nPYTHONPATH="%s" "%s" -c "%s"\n' "$CLONE" "$VENV/bin/python" "$ask" > limits.sh
    sbatch --wait --cpus-per-task 1 --mem 1500 --output "$CLUSTER/per-node" limits.sh
    sbatch --wait --cpus-per-task 2 --mem-per-cpu 700 --output "$CLUSTER/per-cpu" limits.sh
    expect "$(cat "$CLUSTER/per-node") / $(cat "$CLUSTER/per-cpu")" "1 1500 / 2 1400"
    report "the app finds its allocation, under --mem and under --mem-per-cpu"
}

check_resubmission() {
    local call=(committed_python -m bids_app.cli.slurm "$COHORT" out "${SMALL_JOBS[@]}" "${OPTIONS[@]}")
    local log missing before holder
    # While this holds the lock, no task can publish, however late the signal arrives.
    local hold='import fcntl, time; f = open("out/.fcbiotype/lock", "a"); fcntl.lockf(f, fcntl.LOCK_EX)
print("held", flush=True); time.sleep(3600)'
    mkdir -p out/.fcbiotype
    "$VENV/bin/python" -c "$hold" > held &
    holder=$!
    wait_for test -s held
    submit "${call[@]}" --submit
    if "${call[@]}" --submit; then fail "a second submission was let into the queue"; fi
    log=$LOGS/participant_${ARRAY}_0.log
    wait_for grep -qs '^Subjects: ' "$log"
    scancel --signal KILL --full "${ARRAY}_0"
    wait_for has_ended "${ARRAY}_0"
    kill "$holder"
    wait_for queue_is_empty
    expect "$(states_of "$ARRAY" | tr ' ' '\n' | grep -c COMPLETED)" $((MAX_ARRAY_SIZE - 1))
    expect "$(states_of "$GROUP")" COMPLETED
    missing=$(sed -n 's/^Subjects: //p' "$log")
    grep -x "Not finished: sub-${missing// / sub-}" "$LOGS/group_$GROUP.log"
    report "array of $MAX_ARRAY_SIZE tasks, one killed: the group job ran, and listed $missing as missing"

    before=$(find out/sub-*/ -name '*_relmat.tsv' -printf '%p %T@\n' | grep -vE "sub-(${missing// /|})/")
    submit "${call[@]}" --submit --subjects-per-task 4
    wait_for queue_is_empty
    expect "$(states_of "$ARRAY,$GROUP")" "COMPLETED COMPLETED"
    grep -x "Subjects: $missing" "$LOGS/participant_${ARRAY}_0.log"
    expect "$(find out/sub-*/ -name '*_relmat.tsv' -printf '%p %T@\n' | grep -vE "sub-(${missing// /|})/")" "$before"
    "${call[@]}" --status
    matches_reference "resubmitted as one task, the others untouched" out
}

# The scripts are written inside the image, as on a cluster where the app is not installed.
check_image() {
    local options=("$COHORT" out-image "${SMALL_JOBS[@]}" "${OPTIONS[@]}")
    apptainer exec --bind "$SCRATCH" "$SIF" fcbiotype-slurm "${options[@]}" --max-tasks 2 --gpu --device auto
    submit bash out-image/logs/slurm/*/submit.sh
    scontrol show job "$GROUP" | grep 'TresPerNode=.*gpu:1'
    wait_for queue_is_empty
    expect "$(states_of "$ARRAY,$GROUP")" "COMPLETED COMPLETED COMPLETED"
    matches_reference "written in the image and run in it, with a GPU asked for" out-image
    committed_python -m bids_app.cli.slurm "${options[@]}" --image "$SIF" --status
}
