#include "kernels/cuda/library_table.hpp"

namespace haarflow::gpu {

const LibraryTable& library_table() {
  static const LibraryTable table = load_library_table();
  return table;
}

}  // namespace haarflow::gpu
