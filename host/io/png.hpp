#pragma once

#include <span>
#include <string>

#include "kernels/common/scalar.hpp"

namespace haarflow {

/// The bytes of a grey PNG file: square images of this side, `per_row` to a row, with thin lines between them. Pixels
/// are clipped to [0, 1], 0 being black; NaN is black. Each pixel is drawn `zoom` times as wide and as high.
std::string png_sheet(std::span<const double> images, Index side, Index per_row, Index zoom);

/// Whether png_sheet() wrote this file.
bool is_our_png(const std::string& path);

}  // namespace haarflow
