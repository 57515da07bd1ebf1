#!/usr/bin/env bash
# Builds the GPU bundle and tries it as far as a machine without a card can: a rehearsal on the CPU must pass, and the
# real thing must fail, on the record.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/../..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# expect FOLDER VALUE KEY...: the record there is valid JSON, with that value under those keys.
expect() {
  cat >read.cmake <<CMAKE
file(READ $1/record.json record)
string(JSON value GET "\${record}" ${*:3})
if(NOT value MATCHES "$2")
  message(FATAL_ERROR "${*:3} is \${value}, not $2")
endif()
CMAKE
  cmake -P read.cmake
}

"$root/scripts/gpu-check" --bundle bundle.tar.gz
tar xf bundle.tar.gz
top=$PWD/haarflow-gpu-check
if LD_LIBRARY_PATH=$top/build:$top/lib ldd "$top"/build/{haarflow,*/*_tests,*/*_bench} | grep '=>' | grep -v "=> $top/" |
  grep -Ev 'lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so'; then
  echo "the bundle lacks these libraries"
  exit 1
fi

"$top/scripts/gpu-check" --rehearse --out rehearsal command paths
"$top/scripts/gpu-check" --rehearse --out rehearsal tests
PATH=$root/build/venv/bin:$PATH "$top/scripts/gpu-check" --rehearse --out rehearsal python
expect rehearsal '^numpy$' stages python details passed 0
expect rehearsal '^passed$' stages command result
expect rehearsal '^20480$' stages command details trajectories
expect rehearsal '^passed$' stages paths result
expect rehearsal '^passed$' stages tests result
expect rehearsal "^$(<"$top/COMMIT")\$" commit

if CUDA_VISIBLE_DEVICES='' "$top/scripts/gpu-check" --out no-card >no-card.log; then
  echo "gpu-check passed without a card"
  exit 1
fi
for stage in command paths rates reducer tests block-sanitizer sanitizer cards bench peers python large; do
  expect no-card '^failed$' stages "$stage" result
done
expect no-card skipped stages tests last_line
echo "the bundle works as far as it can be tried here"
