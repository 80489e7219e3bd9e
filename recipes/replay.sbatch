#!/bin/bash
# sbatch replay.sbatch SPEC [FIXED_SPEC]
#
# Forces the findings of SPEC on the job's GPUs, and then the same orders on FIXED_SPEC. Ask for a
# task for each rank of the spec, and submit from a folder that every node sees.
#SBATCH --job-name=streamproof-replay
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --time=00:10:00
set -u

if [ $# -lt 1 ] || [ $# -gt 2 ]; then
  echo "usage: sbatch replay.sbatch SPEC [FIXED_SPEC]" >&2
  exit 2
fi
backend=${STREAMPROOF_BACKEND:-cuda}
found=streamproof-$SLURM_JOB_ID

streamproof check --counterexamples "$found" -- "$1"
status=$?
[ $status -eq 1 ] || exit $status # there is nothing to force

srun streamproof replay "$found" --backend "$backend"
status=$?
if [ $status -eq 0 ]; then
  echo "check found a fault that did not show here, so this job has no answer" >&2
  exit 3
fi
[ $status -eq 1 ] && [ $# -eq 2 ] || exit $status

srun streamproof replay "$found" --backend "$backend" --against "$2" || exit
# That replay speaks only of the orders that it forced.
streamproof check -- "$2"
