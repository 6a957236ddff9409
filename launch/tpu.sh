#!/usr/bin/env bash
# Runs ensmix, as it is in this checkout, on a Cloud TPU VM or slice.
#
#   launch/tpu.sh --zone=ZONE [OPTION ...] create | install | delete
#   launch/tpu.sh --zone=ZONE [OPTION ...] run train --config cifar10_caugmixup --workdir gs://...
#   launch/tpu.sh --zone=ZONE [OPTION ...] run reproduce calibration-1 --workdir gs://...
#
# `run` creates the VM if need be, installs, starts the command and watches it. After a
# preemption it does all that again, and the run resumes. The VM is billed until `delete`.
#
#   --name=NAME        (ensmix)
#   --project=PROJECT  (gcloud's default)
#   --type=TYPE        the accelerator type (v5litepod-8)
#   --version=VERSION  the VM's software (the one for that type)
#   --spot             a Spot VM: cheaper, and it may be taken away at any time
#   --dry-run          print the commands, and run none
set -euo pipefail

name=ensmix zone='' project='' type=v5litepod-8 version='' spot=false dry_run=false
checkout=$(realpath "$(dirname "$0")/..")
poll_seconds=${ENSMIX_POLL_SECONDS:-60}
most_restarts=${ENSMIX_MOST_RESTARTS:-100}

fail() {
    echo "error: $1" >&2
    exit 2
}

# The words as one line that a shell splits back into them.
quoted() {
    local word line=''
    for word; do
        [[ $word =~ ^[[:alnum:]_./:=,@+-]+$ ]] || word="'${word//\'/\'\\\'\'}'"
        line+=" $word"
    done
    echo "${line# }"
}

perform() {
    if $dry_run; then quoted "$@" >&3; else "$@"; fi
}

tpu() {
    perform gcloud compute tpus tpu-vm "$@" "--zone=$zone" ${project:+"--project=$project"}
}

on_workers() {
    local workers=$1
    shift
    tpu ssh "$name" "--worker=$workers" "--command=$(quoted "$@")"
}

# Empty if there is no such VM.
state() {
    tpu list "--filter=name~/nodes/$name\$" '--format=value(state)'
}

create() {
    if [[ -z $version ]]; then
        case $type in
            v6e-*) version=v2-alpha-tpuv6e ;;
            v5p-*) version=v2-alpha-tpuv5 ;;
            v5litepod-*) version=v2-alpha-tpuv5-lite ;;
            *) version=tpu-ubuntu2204-base ;;
        esac
    fi
    local flags=("--accelerator-type=$type" "--version=$version")
    $spot && flags+=(--spot)
    tpu create "$name" "${flags[@]}"
}

delete() {
    tpu delete "$name" --quiet
}

# Once, so that editing the checkout does not change a run that restarts.
pack() {
    perform tar -czf "$scratch/ensmix.tar.gz" -C "$checkout" --exclude=__pycache__ \
        pyproject.toml README.md LICENSE ensmix experiments launch
}

install() {
    tpu scp "$scratch/ensmix.tar.gz" "$name:" --worker=all &&
        on_workers all bash -c 'rm -rf ensmix && mkdir ensmix && tar -xzf ensmix.tar.gz -C ensmix' &&
        on_workers all ensmix/launch/tpu_worker.sh install
}

# A Spot VM that was preempted cannot be started again, only replaced.
start() {
    local found
    found=$(state) || return
    case $found in
        READY) ;;
        '') create || return ;;
        PREEMPTED | TERMINATED) { delete && create; } || return ;;
        *) echo "The TPU $name is $found." >&2 && return 1 ;;
    esac
    install && on_workers all ensmix/launch/tpu_worker.sh start "$@" --distributed
}

# "running", "none", or the command's exit status. Its latest line goes to standard error.
progress() {
    local found
    found=$(state) || return
    if [[ $found == READY ]]; then
        on_workers 0 bash -c 'ensmix/launch/tpu_worker.sh status || echo none'
    else
        echo none
    fi
}

run() {
    (($#)) || fail "Say what to run, as in: run train --config cifar10_caugmixup"
    if $spot && [[ " $* " != *' --workdir'[=\ ]gs://* ]]; then
        fail "A Spot VM loses its disk. Give --workdir gs://BUCKET/FOLDER."
    fi
    local word file status restarts=0 losses=0
    for word; do
        file=${word#--*=} && file=${file%:*}
        if [[ $file == *.py && -f $file && $(realpath "$file") != "$checkout"/experiments/* ]]; then
            fail "$file would not reach the VM. Move it into $checkout/experiments."
        fi
    done
    status=$(progress)
    if [[ $status == running ]]; then
        echo "The TPU $name is already running a command. Watching that, not starting this." >&2
    else
        start "$@"
    fi
    $dry_run && return
    while sleep "$poll_seconds"; do
        status=$(progress) || continue # This machine may be offline for a while.
        case $status in
            running) ;;
            # The VM is gone; or ensmix had SIGTERM, or lost a process, or JAX ended it for that.
            none | 143 | 75 | 134)
                if [[ $status == 75 || $status == 134 ]]; then # That may happen each time.
                    on_workers all tail -n 10 ensmix.log >&2 || true
                    ((++losses <= 3)) || fail "It keeps losing a process. $billed"
                fi
                ((restarts < most_restarts)) || fail "Giving up after $restarts restarts. $billed"
                echo "The run was interrupted. Starting it again." >&2
                if start "$@"; then ((++restarts)); fi # There may be no capacity yet.
                ;;
            *)
                on_workers all tail -n 40 ensmix.log # On a slice, any of them may be process 0.
                echo "It ended with status $status. $billed" >&2
                exit "$status"
                ;;
        esac
    done
}

while [[ ${1:-} == -* ]]; do
    case $1 in
        --name=*) name=${1#*=} ;;
        --zone=*) zone=${1#*=} ;;
        --project=*) project=${1#*=} ;;
        --type=*) type=${1#*=} ;;
        --version=*) version=${1#*=} ;;
        --spot) spot=true ;;
        --dry-run) dry_run=true ;;
        -h | --help) sed -n '2,16s/^# \?//p' "$0" && exit ;;
        *) fail "Unknown option $1. Write options as --NAME=VALUE; --help lists them." ;;
    esac
    shift
done
[[ ${1:-} =~ ^(create|install|run|delete)$ ]] || fail "Give create, install, run or delete."
[[ -n $zone ]] || fail "Give --zone=ZONE, one that has TPUs of the type $type."
$dry_run || command -v gcloud >/dev/null || fail "gcloud is not installed. Install Google Cloud's CLI."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
exec 3>&1
billed="The TPU $name is billed until \`delete\`."
[[ $1 != install && $1 != run ]] || pack
"$@"
