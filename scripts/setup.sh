# shellcheck shell=bash
# Set-up that the scripts share; they source this file. It prints to standard error only, so that standard output
# belongs to the program that is run afterwards.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

mapfile -t build_packages < <(grep '^[^#]' "$root/cmake/debian-packages.txt")
build_packages+=(fonts-liberation)
# Any gnuplot draws the figures, and apt would remove one with a window to install this one.
command -v gnuplot >/dev/null || build_packages+=(gnuplot-nox)
# A cluster has its own MPI, which knows its network and its scheduler.
command -v mpicxx >/dev/null && command -v mpirun >/dev/null || build_packages+=(libopenmpi-dev openmpi-bin)
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev libboost-context-dev dataset-fashion-mnist)

# The toolkit's installer does not put nvcc on the PATH.
if ! command -v nvcc >/dev/null && [[ -x ${CUDA_HOME:-/usr/local/cuda}/bin/nvcc ]]; then
  PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
fi

say() { echo "haarflow: $*" >&2; }

# install_packages PACKAGE...: installs those that are missing. Without the right to, it prints the command and stops.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu, so nothing is installed; the build needs your system's equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "these packages are missing, and will be installed with apt-get: ${missing[*]}"
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
      say "you have no right to install them. Have this run as root, then try again:"
      echo "  apt-get update && apt-get install --no-install-recommends ${missing[*]}" >&2
      exit 1
    fi
  fi
  "${as_root[@]}" apt-get update -qq </dev/null >&2 || say "some package lists could not be updated; going on"
  # A machine that has just started may still be installing its updates.
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -o DPkg::Lock::Timeout=300 -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

# cached NAME: the value that CMake has for it in build/.
cached() { sed -n "s/^$1:[A-Z]*=//p" "$root/build/CMakeCache.txt"; }

# Whether build/ has the CUDA back end.
has_cuda() { [[ $(cached HAARFLOW_HAS_CUDA) == ON ]]; }

# build FOLDER TARGET [CMAKE-OPTION...]: configures if that is needed, and builds. Silent if there is nothing to do.
build() {
  local folder=$1 target=$2
  shift 2
  mkdir -p "$folder"
  (
    flock 9 || true # Jobs that start together build in turn, where the file system has locks.
    ! command -v ninja >/dev/null || export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
    if (($#)) || [[ ! -f $folder/build.ninja && ! -f $folder/Makefile ]]; then
      cmake -S "$root" -B "$folder" --log-level=NOTICE "$@"
    fi
    if [[ -f $folder/build.ninja && $(ninja -C "$folder" -n "$target") == *"no work to do"* ]]; then
      exit 0
    fi
    cmake --build "$folder" --target "$target" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
  ) 9>"$folder/.lock" </dev/null >&2
}

# prepare_python: build/venv, with what the Python module's build, tests and linters need.
prepare_python() {
  local venv=$root/build/venv packages=('nanobind>=3.1,<4' mypy numpy pandas pytest ruff)
  install_packages python3-dev python3-venv
  [[ ! -x $venv/bin/python || $(cat "$venv/packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
  say "these packages will be installed into build/venv with pip: ${packages[*]}"
  python3 -m venv --clear "$venv"
  "$venv/bin/python" -m pip install -q --disable-pip-version-check "${packages[@]}" </dev/null >&2
  echo "${packages[*]}" >"$venv/packages"
}

# prepare_disassemblers: build/venv, and cuobjdump and nvdisasm on the PATH: the toolkit's, or else NVIDIA's from PyPI.
prepare_disassemblers() {
  local folder packages=('nvidia-cuda-cuobjdump==13.4.*' 'nvidia-cuda-nvdisasm==13.4.*')
  prepare_python
  folder=$(cached HAARFLOW_CUDA_TOOLKIT)/bin
  if [[ ! -x $folder/cuobjdump || ! -x $folder/nvdisasm ]]; then
    folder=$("$root/build/venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/nvidia/cu13/bin
  fi
  if [[ ! -x $folder/cuobjdump || ! -x $folder/nvdisasm ]]; then
    say "these packages will be installed into build/venv with pip: ${packages[*]}"
    "$root/build/venv/bin/python" -m pip install -q --disable-pip-version-check "${packages[@]}" </dev/null >&2
  fi
  PATH=$folder:$PATH
}

# prepare_frameworks: build/frameworks, with builds of PyTorch and JAX for the CPU; PyPI's PyTorch brings gigabytes of CUDA.
# It fails without micromamba. Its Python is of the version of build/venv, so one module serves both.
prepare_frameworks() {
  local folder=$root/build/frameworks packages=(pytorch-cpu 'jaxlib=*=cpu*' jax pandas pytest)
  packages+=("python=$("$root/build/venv/bin/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')")
  [[ $(cat "$folder/packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
  command -v micromamba >/dev/null || return 1
  say "these packages will be installed into build/frameworks from conda-forge: ${packages[*]}"
  rm -rf "$folder"
  micromamba create -q -y -p "$folder" --override-channels -c conda-forge "${packages[@]}" </dev/null >&2 || exit
  echo "${packages[*]}" >"$folder/packages"
}

# prepare_command: everything that build/haarflow needs.
prepare_command() {
  install_packages "${build_packages[@]}"
  build "$root/build" haarflow_command
}

# prepare_tests TARGET [CMAKE-OPTION...]: the same, with the tests and benchmarks configured.
prepare_tests() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  build "$root/build" "$@" -DHAARFLOW_TESTS=ON -DHAARFLOW_BENCHMARKS=ON
}
