#include "host/io/array_writer.hpp"

#include <fmt/format.h>

#include <cstring>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/io/npy_preamble.hpp"

namespace haarflow {

double OutputLayout::bytes() const {
  double product = is_complex ? sizeof(Complex) : sizeof(double);
  for (const std::int64_t extent : shape) product *= static_cast<double>(extent);
  return product;
}

std::string OutputLayout::preamble() const { return npy_preamble(is_complex ? "c16" : "f8", shape); }

ArrayWriter::ArrayWriter(const OutputLayout& layout, Array& array, const std::string& what) {
  check_fits_in_memory(layout.bytes(), what, "write to a file instead, or ask for less");
  array = {layout.shape, layout.is_complex, std::vector<double>(static_cast<Index>(layout.bytes()) / sizeof(double))};
  write_bytes_ = [data = reinterpret_cast<char*>(array.values.data())](Index offset, std::string_view bytes) {
    std::memcpy(data + offset, bytes.data(), bytes.size());
  };
}

ArrayWriter::ArrayWriter(const OutputLayout& layout, AtomicFile& file) {
  if (layout.bytes() >= 0x1p53) {
    throw InvalidArgument(fmt::format("{} would take {}, more than a file can hold; ask for less", file.path().string(),
                                      format_bytes(layout.bytes())));
  }
  const std::string header = layout.preamble();
  file.reserve(std::ssize(header) + static_cast<Index>(layout.bytes()));
  file.write_at(0, header);
  write_bytes_ = [&file, start = std::ssize(header)](Index offset, std::string_view bytes) {
    file.write_at(start + offset, bytes);
  };
}

}  // namespace haarflow
