#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "host/io/array_reader.hpp"
#include "host/report/saved_run.hpp"

namespace haarflow::figures {

/// Opens a .npy file of the run. Throws InvalidArgument unless it holds real numbers in this shape.
std::unique_ptr<ArrayReader> open_saved_array(const SavedRun& run, std::string_view name,
                                              const std::vector<Index>& shape);

}  // namespace haarflow::figures
