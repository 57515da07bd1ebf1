#include "host/dataset/images.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "host/core/monitor.hpp"

namespace haarflow {

void refuse_data(std::string_view name, std::string_view cause) {
  throw InvalidArgument(fmt::format("{}: {}", name, cause));
}

float to_pixel(double value, Index place, std::string_view name) {
  if (std::abs(value) <= std::numeric_limits<float>::max()) return static_cast<float>(value);
  const Index pixel = place % kImageDim;
  refuse_data(name, fmt::format("row {}, column {} (counted from 1; pixel {}, {} of that image) is {}; correct it, or "
                                "remove the image",
                                place / kImageDim + 1, pixel + 1, pixel / kImageSide + 1, pixel % kImageSide + 1,
                                std::isnan(value) ? "NaN" : fmt::format("{}, beyond single precision", value)));
}

void transpose_images(Dataset::Parts& images) {
  const auto transpose = []<class T>(std::vector<T>& pixels) {
    std::array<T, kImageDim> stored;
    for (auto image = pixels.begin(); image != pixels.end(); image += kImageDim) {
      std::copy_n(image, kImageDim, stored.begin());
      for (Index i = 0; i < kImageSide; ++i) {
        for (Index j = 0; j < kImageSide; ++j) image[i * kImageSide + j] = stored[j * kImageSide + i];
      }
    }
  };
  std::visit(transpose, images.values);
  images.transposed = !images.transposed;
}

void warn_of_scale(const Dataset::Parts& images, const Monitor& monitor) {
  constexpr float kFarAboveOne = 16;  // Standardised pixels and a flow's samples stay below it.
  if (const auto* floats = std::get_if<std::vector<float>>(&images.values)) {
    const float largest = std::ranges::max(*floats);
    if (largest < kFarAboveOne) return;
    warn(monitor,
         fmt::format("{}: its pixels reach {} and are taken as they are, but the noise and the pictures assume "
                     "0 to 1; if they run from 0 to 255, divide them by 255 or save them as bytes",
                     images.name, largest));
  } else if (std::ranges::all_of(std::get<std::vector<std::uint8_t>>(images.values),
                                 [](auto byte) { return byte <= 1; })) {
    warn(monitor, fmt::format("{}: no pixel is above 1, and whole numbers count as 255ths, so the images are all but "
                              "black; multiply them by 255, or save them as floats",
                              images.name));
  }
}

}  // namespace haarflow
