# What the tests and the benchmarks share. It is included from the root.
find_package(Boost REQUIRED CONFIG)

haarflow_component(references
  SOURCES tests/reference/bounds.cpp tests/reference/couplings.cpp tests/reference/flow.cpp tests/reference/vi.cpp
  ALONE tests/reference/exact.cpp tests/reference/whitening.cpp
  LIBRARIES Boost::headers)
# It meets no infinities, and is several times as fast without checks for them.
set_source_files_properties(tests/reference/whitening.cpp PROPERTIES COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
target_compile_options(haarflow_references PRIVATE -O2)

haarflow_component(test_support
  SOURCES tests/network/models.cpp tests/support/files.cpp tests/support/process.cpp LIBRARIES ZLIB::ZLIB)
target_compile_options(haarflow_test_support PRIVATE -O1)
