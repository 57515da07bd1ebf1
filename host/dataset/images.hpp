// What the factories of Dataset share about images.
#pragma once

#include <span>
#include <string_view>

#include "host/dataset/dataset.hpp"
#include "host/flow/architecture.hpp"

namespace haarflow {

/// Throws InvalidArgument with the name of the data and `cause`.
[[noreturn]] void refuse_data(std::string_view name, std::string_view cause);

/// Throws InvalidArgument unless `value`, number `place` from 0 among the pixels of `name`, is finite as a float.
float to_pixel(double value, Index place, std::string_view name);

/// Swaps the rows and columns of every image, and notes it in `transposed`.
void transpose_images(Dataset::Parts& images);

/// Warns of floats that look like bytes, and of bytes that look like floats.
void warn_of_scale(const Dataset::Parts& images, const Monitor& monitor);

}  // namespace haarflow
