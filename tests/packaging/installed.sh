# shellcheck shell=bash disable=SC2154
# The checks of scripts/package-check that use the packages of build/.

warnings=(-Wall -Wextra -Wpedantic -Werror)

check_deb() {
  local deb depends
  deb=$(echo "$(packages)"/*.deb)
  dpkg-deb --info "$deb"
  depends=$(dpkg-deb --field "$deb" Depends)
  [[ $depends == *libopenblas0* && $depends == *libstdc++6* ]] || fail "Depends lacks a library"
  refuse "Depends has too much" grep -Ei 'cuda|cublas|nvidia|gnuplot|haarflow|-dev' <<<"$depends"
  [[ $(dpkg-deb --field "$deb" Recommends) == *gnuplot* ]] || fail "gnuplot is not recommended"
  apt-get --simulate --no-install-recommends install "$deb"
  dpkg-deb --extract "$deb" unpacked
  expect_paper_sweep unpacked/usr/bin/haarflow sweep --no-bounds --no-figures
}

check_tarball() {
  local tree
  tree=$(moved_tree)
  expect_self_contained "$tree/bin/haarflow" "$tree"/lib*/libhaarflow.so
  refuse "a program of build/ searches the working folder" \
    grep -E 'R(UN)?PATH.*(\[:|::|:\])' <(readelf -d "$root"/build/{haarflow,libhaarflow.so})
  refuse "a file names the checkout" grep -rIlF -e "$root/build" -e "$root/include" "$tree"
  grep "apt-get satisfy .*libopenblas0" "$tree/README.txt"
  grep -m1 "MIT License" "$tree/share/doc/haarflow/copyright"
  ln -s "$tree/bin/haarflow" link
  expect_paper_sweep ./link sweep --out run
  test -s run/figure4.png
}

check_find_package() {
  local tree flags
  tree=$(moved_tree)
  cmake -S "$tests/consumer" -B build "-DCMAKE_PREFIX_PATH=$tree"
  grep -F "haarflow_DIR:PATH=$tree/" build/CMakeCache.txt
  cmake --build build
  expect_paper_sweep build/sweep

  # shellcheck disable=SC2162 # pkg-config marks the space in the folder's name with a backslash.
  read -a flags < <(PKG_CONFIG_LIBDIR=$(echo "$tree"/lib*/pkgconfig) pkg-config --cflags --libs 'haarflow >= 0.1')
  g++ -std=c++20 "$tests/sweep.cpp" "${flags[@]}" "-Wl,-rpath,$(echo "$tree"/lib*)" -o sweep
  expect_paper_sweep ./sweep
}

check_headers() {
  local tree header compiler name
  tree=$(moved_tree)
  install_packages clang
  grep -rh '^ *# *include' "$tree/include" >includes
  refuse "a header needs more than the standard library" \
    grep -Ev '^#include (<[a-z_]+>|"haarflow/[a-z_]+\.hpp")' includes
  for header in "$tree"/include/haarflow/*; do
    name=${header##*/}
    echo "#include <haarflow/$name>" >"${name%.hpp}.cpp"
  done
  g++ -std=c++20 -I"$tree/include" -MM haarflow.cpp >reached
  for header in "$tree"/include/haarflow/*; do
    grep -qF "/${header##*/}" reached || fail "haarflow.hpp leaves out ${header##*/}"
  done
  for compiler in g++ clang++; do
    printf '%s\n' ./*.cpp |
      xargs -n1 -P "$(nproc)" "$compiler" -std=c++20 "${warnings[@]}" -I"$tree/include" -fsyntax-only
  done

  # Without its parameters, each symbol is haarflow::NAME..., and a public header has that name.
  nm -D --defined-only --format=just-symbols "$tree"/lib*/libhaarflow.so | c++filt --no-params |
    sed -E 's/^(typeinfo|typeinfo name|vtable) for //' >symbols
  grep -qx haarflow::sweep symbols
  refuse "a symbol is not haarflow's" grep -v '^haarflow::' symbols
  refuse "a symbol is internal: mark it [[gnu::visibility(\"hidden\")]]" grep '::Parts::' symbols
  grep -rh HAARFLOW_API -A1 "$tree/include" >declarations
  sed -E 's/^haarflow::([A-Za-z0-9_]+).*/\1/' symbols | sort -u | while read -r name; do
    grep -qw "$name" declarations || fail "haarflow::$name is exported, and no header declares it"
  done
}

check_docs() {
  local tree example examples
  tree=$(moved_tree)
  local flags=(-std=c++20 -I"$tree/include") libraries
  libraries=$(echo "$tree"/lib*)
  # Each block becomes a file that is named for its first line, in both pages and in its own.
  awk '/^```/ { file = $0 == "```cpp" ? "line" NR "_" FNR ".cpp" : $0 == "```cuda" ? "line" NR ".cu" : ""; next }
       file { print >file }' "$root/docs/library.md" "$root/docs/black-box.md"
  shopt -s nullglob
  examples=(line*.cpp)
  ((${#examples[@]})) || fail "docs/library.md has no example"
  printf '%s\n' "${examples[@]%.cpp}" | xargs -P "$(nproc)" -I{} \
    g++ "${flags[@]}" "${warnings[@]}" {}.cpp -L"$libraries" -lhaarflow "-Wl,-rpath,$libraries" -pthread -o {}
  for example in "${examples[@]%.cpp}"; do
    "./$example" || fail "the example at $example of docs/library.md or black-box.md fails"
  done
  if command -v nvcc >/dev/null; then
    for example in line*.cu; do nvcc "${flags[@]}" -Werror=all-warnings -c "$example"; done
  fi
}
