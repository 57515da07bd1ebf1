#!/usr/bin/env bash
# Compiles a kernel that spills, and sees that scripts/kernel-report --check fails exactly when it should.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/../../scripts/setup.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cat >tight.cu <<'CUDA'
__global__ void tight_kernel(volatile double* values) {
  double kept[32];
  for (int n = 0; n < 32; ++n) kept[n] = values[n];
  for (int n = 0; n < 32; ++n) values[n] = kept[31 - n];
}
CUDA
"$(cached CMAKE_CUDA_COMPILER)" -arch=sm_90 -maxrregcount=32 -c tight.cu

# expect STATUS TEXT BUDGET: under that budget the check ends with that status, and prints that text.
expect() {
  local status=0
  printf 'nvcc = "1.0"\n[kernels]\n%s\n' "$3" >budgets.toml
  "$root/scripts/kernel-report" --check --budgets budgets.toml tight.o >log 2>&1 || status=$?
  ((status == $1)) && grep -q "$2" log && return
  cat log
  echo "with $3, expected status $1 and '$2', but the status is $status"
  exit 1
}

expect 0 'budgets were set with nvcc 1.0' 'tight_kernel = { registers = 32, stack = 999, local_stores = 999 }'
expect 1 'registers is 32, above 31' 'tight_kernel = { registers = 31, stack = 999, local_stores = 999 }'
expect 1 'stack is [0-9]*, above 0' 'tight_kernel = { registers = 32, local_stores = 999 }'
expect 1 'local_stores is [0-9]*, above 8' 'tight_kernel = { registers = 32, stack = 999, local_stores = 8 }'
expect 1 'renamed_kernel has a budget, but is not' 'renamed_kernel = { registers = 32 }'
echo "kernel-report fails when it should"
