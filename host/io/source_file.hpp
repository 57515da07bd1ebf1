#pragma once

#include <string>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// A file that was read to its end, as run.json records it.
struct SourceFile {
  std::string path;    ///< As the user gave it.
  std::string sha256;  ///< Of the bytes as stored, before any gunzip; lower-case hexadecimal.
  Index bytes = 0;
};

}  // namespace haarflow
