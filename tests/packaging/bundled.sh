# shellcheck shell=bash disable=SC2154
# The checks of scripts/package-check on what the packages of build/ bundle.

check_bundled_wheel() {
  local wheel order
  wheel=$(echo "$(packages)"/*manylinux*.whl)
  install_packages python3-venv
  python3 -m venv venv
  venv/bin/pip install --no-compile "$wheel"
  [[ $(venv/bin/pip freeze | grep -oE '^[a-z]+' | xargs) == 'haarflow numpy' ]] || fail "it needs more than NumPy"
  expect_python_package
  if [[ -z $given_packages ]] && has_cuda; then
    refuse "the CUDA back end is missing" grep 'built without CUDA' <(venv/bin/haarflow devices)
  fi
  venv/bin/python -I "$tests/libraries.py"

  [[ -n $frameworks ]] || return 0
  "$frameworks" -B -m pip install --no-deps --target site "$wheel"
  for order in haarflow 'haarflow torch jax' 'torch jax haarflow' 'jax haarflow torch'; do
    # shellcheck disable=SC2086 # The words are the arguments.
    PYTHONPATH=$PWD/site "$frameworks" -B "$tests/beside.py" "$PWD/site" $order >>digests
  done
  [[ $(sort -u digests | wc -l) == 1 ]] || fail "the results depend on what else is imported"
}

# expect_licence FOLDER NAME TEXT
expect_licence() { grep -qiE "$3" "$1/$2" || fail "$1 lacks the licence of $2"; }

check_licences() {
  local packages tree folder name
  packages=$(packages)
  tree=$(moved_tree)
  dpkg-deb --extract "$packages"/*.deb deb
  python3 -m zipfile --extract "$packages"/*.whl wheel
  for folder in {deb/usr,"$tree"}/share/doc/haarflow/licences wheel/*.dist-info/licenses/licences; do
    for name in lib{cli11,fast-float,fmt,hwy,tomlplusplus}-dev nlohmann-json3-dev; do
      expect_licence "$folder" "$name" copyright
    done
    if ! "$tree/bin/haarflow" devices | grep 'built without CUDA'; then
      expect_licence "$folder" nvidia-cuda 'libcudart_static|NVIDIA Software Development Kits'
      expect_licence "$folder" nvidia-curand 'D\. E\. Shaw'
      for name in thrust cub libcudacxx; do expect_licence "$folder" "nvidia-$name" 'Apache|Redistribution|BSD'; done
    fi
    expect_licence "$folder" Apache-2.0 'TERMS AND CONDITIONS'
  done
  expect_licence "$folder" nanobind 'Wenzel Jakob'
  expect_licence "$folder" robin-map 'Permission is hereby granted'
  expect_licence "$folder" GPL-3 'TERMS AND CONDITIONS' # libgfortran's.
  for name in wheel/haarflow.libs/*; do
    name=${name##*/}
    expect_licence "$folder" "${name%-*}" copyright
  done
}
