# Tells the user how to install what a build lacks.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/debian-packages.txt haarflow_packages REGEX "^[^#]")
list(JOIN haarflow_packages " " haarflow_packages)
# CMake does not wrap a line that starts with a space, so the command can be copied.
set(haarflow_install_advice "On Debian or Ubuntu, this installs all that the build needs:
  sudo apt-get update && sudo apt-get install --no-install-recommends ${haarflow_packages}
Elsewhere, install your system's equivalents, and name their prefix in CMAKE_PREFIX_PATH if it is not a usual one.")

# Without a compiler, project() stops with an error of its own. This gives the advice first.
function(haarflow_expect_compiler)
  find_program(haarflow_compiler NAMES c++ g++ clang++ NO_CACHE)
  if(NOT haarflow_compiler AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT CMAKE_TOOLCHAIN_FILE)
    message(WARNING "haarflow cannot find a C++ compiler. ${haarflow_install_advice}")
  endif()
endfunction()
