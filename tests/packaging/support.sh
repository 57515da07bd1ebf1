# shellcheck shell=bash disable=SC2154
# What the checks of scripts/package-check share. Each check runs in an empty folder of its own under $scratch.

fail() {
  echo "$*" >&2
  exit 1
}

# refuse MESSAGE COMMAND...: the command, such as a grep, must end with status 1. A higher one is its own fault.
refuse() {
  local status=0
  "${@:2}" || status=$?
  ((status == 1)) || fail "$1 (status $status)"
}

# expect_paper_sweep COMMAND...: run with nothing of this environment, it prints these rows of the README's table. They
# hold layer, count, mean S and mean ratio.
expect_paper_sweep() {
  local row table
  table=$(env -i PATH=/usr/bin:/bin "$@" | tee -a /dev/stderr | awk '{ print $1, $2, $3, $4 }')
  for row in '1 20480 1.716e+01 0.5204' '8 20480 1.271e-01 0.4775' '32 20480 1.750e-09 0.4705'; do
    grep -qxF "$row" <<<"$table" || fail "$1 does not print the row $row"
  done
}

# expect_self_contained FILE...: these programs and libraries look for no folder of this machine, nor for CUDA.
expect_self_contained() {
  local needs
  needs=$(LC_ALL=C readelf -d "$@")
  refuse "a search path is not relative" grep -E 'R(UN)?PATH.*(\[|:)[^$]' <<<"${needs//path: /}"
  refuse "CUDA is needed to start" grep -E 'NEEDED.*\[lib(cu|nv)' <<<"$needs"
}

# packages: the folder of the .deb, the .tar.gz and the wheel, which are built once.
packages() {
  [[ -z $given_packages ]] || { echo "$given_packages" && return; }
  [[ -d $scratch/packages ]] || "$root/scripts/package" "$scratch/packages" >&2
  echo "$scratch/packages"
}

# moved_tree: the .tar.gz, unpacked and then moved.
moved_tree() {
  local tree="$scratch/moved tree" folder
  if [[ ! -d $tree ]]; then
    folder=$(packages)
    mkdir "$scratch/unpacked"
    tar xf "$folder"/*.tar.gz -C "$scratch/unpacked"
    mv "$scratch"/unpacked/haarflow-* "$tree"
  fi
  echo "$tree"
}

# repository: a git repository of the working tree, with what is not yet committed.
repository() {
  local copy=$scratch/repository
  if [[ ! -d $copy ]]; then
    git init -q -b main "$copy"
    git -C "$root" ls-files -z --cached --others --exclude-standard |
      tar -C "$root" --null --ignore-failed-read -T - -c | tar -C "$copy" -x
    git -C "$copy" add -A
    git -C "$copy" -c user.name=check -c user.email=check@localhost -c commit.gpgsign=false commit -qm Snapshot
  fi
  echo "$copy"
}
