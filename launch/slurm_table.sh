#!/usr/bin/env bash
# Submits a table as a job array, with a job for each row and seed, and then one that gathers it.
#
#   launch/slurm_table.sh [SBATCH OPTION ...] -- TABLE [OPTION OF ensmix reproduce ...]
#   launch/slurm_table.sh --gpus-per-node=8 -- calibration-1 --seeds 3 --workdir runs
set -euo pipefail

options=() small=()
while (($#)) && [[ $1 != -- ]]; do
    options+=("$1")
    shift
done
if (($# < 2)); then
    sed -n '2,5s/^# \?//p' "$0" >&2
    exit 2
fi
shift

job="$(dirname "$0")/slurm.sbatch"
ENSMIX_SHARES=$(ensmix reproduce "$@" --dry-run | sed -n 's/^Runs: \([0-9]*\)\..*/\1/p')
export ENSMIX_SHARES
array=$(sbatch --parsable --array="1-$ENSMIX_SHARES" "${options[@]}" "$job" reproduce "$@")
array=${array%%;*} # On a federation, the cluster's name follows.

# It needs no GPU, but may need the same partition and account.
for option in "${options[@]}"; do
    [[ $option =~ ^--(array|gpu|gres|nodes|ntasks) ]] || small+=("$option")
done
gather=$(JAX_PLATFORMS=cpu sbatch --parsable --dependency="afterany:$array" "${small[@]}" \
    --time=30 "$job" reproduce "$@" --gather)
echo "Job array $array has $ENSMIX_SHARES runs. Job ${gather%%;*} then writes the table."
