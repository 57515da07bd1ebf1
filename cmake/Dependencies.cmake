# Finds what the library needs, and names all that is missing at once. Nothing is installed or downloaded here:
# scripts/run does that. A new dependency's package goes in debian-packages.txt.
set(haarflow_missing "")

# haarflow_find(TARGET PACKAGE [FIND_PACKAGE-OPTION...]). A parent project may have the target already.
macro(haarflow_find target package)
  if(NOT TARGET ${target})
    find_package(${package} QUIET ${ARGN})
  endif()
  if(NOT TARGET ${target})
    list(APPEND haarflow_missing ${package})
  endif()
endmacro()

# haarflow_find_module(NAME MODULE) makes PkgConfig::NAME. pkg-config's results are cached, so they take our prefix: a
# parent project may have its own OpenBLAS_FOUND.
macro(haarflow_find_module name module)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(HAARFLOW_${name} QUIET IMPORTED_TARGET ${module})
  endif()
  if(NOT TARGET PkgConfig::HAARFLOW_${name})
    list(APPEND haarflow_missing ${name})
  elseif(NOT TARGET PkgConfig::${name})
    add_library(PkgConfig::${name} ALIAS PkgConfig::HAARFLOW_${name})
  endif()
endmacro()

haarflow_find(Threads::Threads Threads)
haarflow_find(hwy::hwy hwy)
haarflow_find(fmt::fmt fmt)
haarflow_find(nlohmann_json::nlohmann_json nlohmann_json)
haarflow_find(FastFloat::fast_float FastFloat)
haarflow_find(ZLIB::ZLIB ZLIB)
haarflow_find(PNG::PNG PNG)
haarflow_find(OpenSSL::Crypto OpenSSL COMPONENTS Crypto)
haarflow_find(CLI11::CLI11 CLI11)
haarflow_find(tomlplusplus::tomlplusplus tomlplusplus)

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  list(APPEND haarflow_missing pkg-config)
endif()
haarflow_find_module(Minizip minizip)
haarflow_find_module(OpenBLAS openblas)
find_path(HAARFLOW_LAPACK_INCLUDE_DIR lapack.h HINTS ${HAARFLOW_OpenBLAS_INCLUDE_DIRS})
if(NOT HAARFLOW_LAPACK_INCLUDE_DIR)
  list(APPEND haarflow_missing lapack.h)
endif()

if(haarflow_missing)
  list(JOIN haarflow_missing ", " haarflow_missing)
  message(FATAL_ERROR "haarflow cannot find ${haarflow_missing}.\n${haarflow_install_advice}")
endif()
