#!/usr/bin/env bash
# Runs an ensmix command on the GPUs of this host, in one process.
#
#   launch/gpus.sh 0,1,2,3 train --config cifar10_caugmixup
#   launch/gpus.sh all reproduce calibration-1
set -euo pipefail

if (($# < 2)) || [[ ! $1 =~ ^(all|[0-9]+(,[0-9]+)*)$ ]]; then
    sed -n '2,5s/^# \?//p' "$0" >&2
    exit 2
fi
[[ $1 == all ]] || export CUDA_VISIBLE_DEVICES=$1
shift
# Left to itself, a JAX that finds no GPU would train on the CPU for weeks.
export JAX_PLATFORMS=cuda,cpu
if ! python -c 'import jax; jax.devices("cuda")' 2>/dev/null; then
    echo "error: JAX finds no GPU. Check nvidia-smi, and run: pip install '.[cuda]'" >&2
    exit 2
fi
exec python -m ensmix.main "$@"
