# shellcheck shell=bash disable=SC2154
# The checks of scripts/package-check that start from the source.
#
# Each build folder lies directly in its copy of the source, as build/ does in the checkout. ccache then sees the same
# relative paths.

# expect_untouched_parent BUILD: beyond what tests/packaging/parent checks as it configures.
expect_untouched_parent() {
  refuse "haarflow writes to the parent's folder" compgen -G "$1/@(compile_commands.json|CPack*|*haarflow?*)"
  ctest --test-dir "$1" -N | grep -x 'Total Tests: 0'
  cmake --install "$1" --prefix "$PWD/prefix"
  refuse "the parent installs haarflow" test -e prefix
  ninja -C "$1" -t commands bystander >theirs
  refuse "the parent has haarflow's flags" grep -E -e '-O3|NDEBUG|c\+\+20|visibility|-fPIC|-Wall|sm_90|/include' theirs
  ninja -C "$1" -t commands haarflow | grep -e ' -c ' >ours
  refuse "haarflow is not optimised" grep -v -e ' -O3 ' ours
  refuse "haarflow has the parent's flags" grep -E -e '-Ofast|-ffast-math|\+\+14|unity|sm_86' ours
}

check_subdirectory() {
  local busy cuda=OFF
  ! has_cuda || cuda=ON
  for busy in OFF ON; do
    env -u CUDAARCHS cmake -S "$tests/parent" -B $busy "-DSOURCE=$root" -DBUSY=$busy -DWITH_CUDA=$cuda
    expect_untouched_parent $busy
  done
  grep -e '-Ofast.*-ffast-math' theirs
  [[ $cuda == OFF ]] || { grep sm_86 theirs && grep -m1 sm_90 ours; }
}

check_missing_package() {
  PKG_CONFIG_LIBDIR=$PWD PKG_CONFIG_PATH='' refuse "CMake does without its packages" \
    cmake -S "$root" -B build -DHAARFLOW_CUDA=OFF -DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON 2>error
  cat error
  grep -q 'cannot find fmt, Minizip, OpenBLAS' error
  grep -qF "apt-get install --no-install-recommends $(grep -v '^#' "$root/cmake/debian-packages.txt" | xargs)" error
}

check_fetch_content() {
  local url options
  url=file://$(repository)
  read -ra options <<<"${CMAKE_ARGS:-}"
  options+=(-S "$tests/parent" "-DURL=$url" "-DSOURCE=$PWD/source")
  # FetchContent empties the folder that it clones into, so one configure fetches, and a second one builds there.
  cmake "${options[@]}" -B fetch -DHAARFLOW_CUDA=OFF
  cmake "${options[@]}" -B source/build -DFETCHCONTENT_FULLY_DISCONNECTED=ON
  expect_untouched_parent source/build
  CCACHE_BASEDIR=$PWD cmake --build source/build --target all haarflow_command --parallel "$(nproc)"
  expect_paper_sweep source/build/sweep
  if [[ ${options[*]} == *HAARFLOW_CUDA=OFF* ]]; then
    source/build/_deps/haarflow-build/haarflow devices | grep 'built without CUDA'
  fi
}

# pip_build ARGS...: pip in a fresh environment, venv/.
pip_build() {
  install_packages python3-venv python3-dev
  python3 -m venv venv
  mkdir tmp
  # Left alone, pip calls the compiler g++, which ccache takes for another than CMake's c++.
  CXX=${CXX:-c++} TMPDIR=$PWD/tmp CCACHE_BASEDIR=$PWD \
    venv/bin/pip "$@" --no-cache-dir --config-settings build-dir=build
}

# expect_python_package [FIND-TEST...]: the tests narrow the files that must be self-contained.
expect_python_package() {
  local files
  mapfile -t files < <(find venv/lib -path '*/site-packages/haarflow/*' -type f "$@" \( -name '*.so*' -o -name haarflow \))
  expect_self_contained "${files[@]}"
  expect_paper_sweep venv/bin/haarflow sweep --no-bounds --no-figures
  expect_paper_sweep venv/bin/python -I "$tests/sweep.py"
}

# Built from source, the MPI plugin keeps the folder of this machine's MPI, which on a cluster is no standard one.
expect_built_package() { expect_python_package ! -name libhaarflow_mpi.so; }

check_wheel() {
  git clone -q "$(repository)" source
  pip_build wheel ./source --no-deps --wheel-dir wheels
  rm -rf source
  venv/bin/pip install wheels/*.whl
  expect_built_package
}

check_pip_git() {
  local url
  url=git+file://$(repository)
  pip_build install "$url"
  expect_built_package
}
