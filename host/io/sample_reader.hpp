#pragma once

#include <memory>

#include "host/io/array_reader.hpp"

namespace haarflow {

/// Reads a binary array as samples: the chosen columns of the rows that have no NaN there. It refuses infinities.
std::unique_ptr<ArrayReader> make_sample_reader(std::unique_ptr<ArrayReader> array, const ReadOptions& options,
                                                const Monitor& monitor);

}  // namespace haarflow
