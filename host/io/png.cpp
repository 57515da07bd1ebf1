#include "host/io/png.hpp"

#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <fstream>
#include <vector>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"

namespace haarflow {
namespace {

using namespace std::string_view_literals;

constexpr png_byte kLineGrey = 96;
constexpr Index kMaxSide = 1'000'000;  ///< What libpng, and so most viewers, will open.

struct Picture {
  Index width = 0;
  Index height = 0;
  std::vector<png_byte> pixels = {};
};

png_byte grey(double value) { return value > 0 ? static_cast<png_byte>(std::lround(255 * std::min(value, 1.0))) : 0; }

Picture draw(std::span<const double> images, Index side, Index per_row, Index zoom) {
  const Index count = std::ssize(images) / (side * side);
  const Index pitch = side * zoom + 1;
  Picture picture = {.width = std::min(per_row, count) * pitch - 1,
                     .height = (count + per_row - 1) / per_row * pitch - 1};
  if (count == 0 || std::max(picture.width, picture.height) > kMaxSide) {
    throw InvalidArgument(fmt::format("{} images do not make a PNG sheet; change --count, or write .npy", count));
  }
  check_fits_in_memory(2.0 * picture.width * picture.height, "the PNG sheet", "lower --count");
  picture.pixels.assign(picture.width * picture.height, kLineGrey);
  for (Index image = 0; image < count; ++image) {
    png_byte* const corner = &picture.pixels[(image / per_row * picture.width + image % per_row) * pitch];
    for (Index y = 0; y < side * zoom; ++y) {
      const std::span<const double> row = images.subspan((image * side + y / zoom) * side, side);
      for (Index x = 0; x < side; ++x) std::fill_n(corner + y * picture.width + x * zoom, zoom, grey(row[x]));
    }
  }
  return picture;
}

/// No exception may pass through libpng.
void append(png_structp png, png_bytep bytes, std::size_t count) {
  bool appended = true;
  try {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(bytes), count);
  } catch (const std::bad_alloc&) {
    appended = false;
  }
  if (!appended) png_longjmp(png, 1);
}

/// libpng reports a failure by longjmp(), so nothing here has a destructor.
bool encode(png_structp png, png_infop info, const Picture& picture, std::string& file) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;
  png_set_write_fn(png, &file, append, [](png_structp) {});
  png_set_IHDR(png, info, picture.width, picture.height, /*bit_depth=*/8, PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_text text = {};
  text.compression = PNG_TEXT_COMPRESSION_NONE;
  text.key = const_cast<char*>("Software");
  text.text = const_cast<char*>("haarflow");
  png_set_text(png, info, &text, 1);
  png_write_info(png, info);
  for (Index y = 0; y < picture.height; ++y) png_write_row(png, &picture.pixels[y * picture.width]);
  png_write_end(png, nullptr);
  return true;
}

}  // namespace

std::string png_sheet(std::span<const double> images, Index side, Index per_row, Index zoom) {
  const Picture picture = draw(images, side, per_row, zoom);
  std::string file;
  png_structp png = png_create_write_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp failed, png_const_charp) { png_longjmp(failed, 1); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  const bool encoded = info != nullptr && encode(png, info, picture, file);
  png_destroy_write_struct(&png, &info);
  if (!encoded) throw RuntimeFailure("libpng cannot make the picture; free some memory");
  return file;
}

bool is_our_png(const std::string& path) {
  std::string start(64, '\0');  // The signature, the header chunk and the text chunk.
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.starts_with("\x89PNG") && start.find("tEXtSoftware\0haarflow"sv) != std::string::npos;
}

}  // namespace haarflow
