#!/usr/bin/env bash
# Builds fastops, tests it on the GPU, and races CuPy and torch: no network, and under 8 minutes.
# It needs NumPy, Cython, setuptools, numba-cuda, CuPy, torch, pytest, pytest-xdist and ml_dtypes.
# With no GPU it rehearses: the kernels run on the CPU, with no time limit and no race.
set -uo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PYTHONPATH=$work/site NUMBA_CACHE_DIR=$work/kernels PYTHONUNBUFFERED=1

has_gpu=false
"$python" -c 'from numba import cuda; raise SystemExit(not cuda.is_available())' && has_gpu=true
summary=()
status=0

step() { # name, seconds allowed, command
    local name=$1 limit=$2 start=$SECONDS outcome=passed
    shift 2
    $has_gpu || limit=0
    timeout --kill-after=3 "$limit" "$@" || { outcome="FAILED with status $?" status=1; }
    summary+=("$name: $outcome in $((SECONDS - start)) s")
    [[ $outcome == passed ]]
}

# A copy keeps build output out of the checkout, and its sources are gone before anything imports.
cd "$root" && cp -r fastops tests benchmarks setup.py pyproject.toml MANIFEST.in README.md "$work"
cd "$work" || exit
find fastops -name '*.so' -delete
step build 80 "$python" -m pip install -q --no-index --no-deps --no-build-isolation \
    --target site . || { echo "${summary[@]}"; exit 1; }
rm -r fastops

pytest=("$python" -m pytest -q -m cuda --tb=short -rs tests/cuda)
$has_gpu && pytest+=(--huge)
# Most of the time goes to compiling, which processes share through the disk.
step tests 220 "${pytest[@]}" -n logical --maxprocesses 12 --dist worksteal

touch table
if $has_gpu; then
    # numba's arrays are separate allocations, so the sanitizer sees their bounds.
    few='giant_lane and f4 or missing_lanes and float64 or many_quantiles and 33 or test_triangles'
    few+=' or several_items_at_once and bitwise_xor or gradient_of_log or long_tied_lanes'
    few+=' or parted_lanes and shape3'
    step sanitizer 50 compute-sanitizer --error-exitcode 1 --report-api-errors no \
        "${pytest[@]}" -k "$few"
    step race 115 bash -c '"$0" benchmarks/gpu/race.py > table' "$python"
else
    summary+=("no GPU: the kernels ran on the CPU, and there was no sanitizer and no race")
fi

printf '%s\n' "" "${summary[@]}" ""
cat table
exit $status
