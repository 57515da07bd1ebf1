#include "tests/simt/library_handle.hpp"

namespace haarflow::gpu {

const LibraryTable& library_table() {
  static const LibraryTable table = [] {
    LibraryTable stand_ins{};
    simt::add_cublas(stand_ins);
    simt::add_cusolver(stand_ins);
    return stand_ins;
  }();
  return table;
}

}  // namespace haarflow::gpu
