#include "tests/fuzz/read_bytes.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "haarflow/error.hpp"

namespace haarflow::test {
namespace {

void read_to_end(const std::string& path, const ReadOptions& options) {
  const Monitor monitor = {.progress = {}, .warning = check_message, .note = check_message};
  const Source source = path;
  const std::unique_ptr<ArrayReader> reader =
      options.samples ? open_table(source, monitor, options) : open_array(source, monitor, options);
  auto* table = dynamic_cast<TableReader*>(reader.get());
  const ArrayLayout& layout = reader->layout();
  const bool counted = layout.shape[0] != kUnknownRows;
  std::vector<double> piece(62);
  Index total = 0;
  do {
    total = 0;
    while (const Index count = reader->read(piece)) {
      const auto finite = [](double value) { return is_finite(value); };
      require(counted || std::all_of(piece.begin(), piece.begin() + count, finite), "text and samples are finite");
      total += layout.is_complex ? count / 2 : count;
    }
  } while (table != nullptr && table->restart());
  reader->finish();
  require(total % layout.row_size() == 0, "rows are whole");
  require(!counted || total == layout.shape[0] * layout.row_size(), "the values fill the shape");
}

}  // namespace

void require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "broken: {}\n", promise);
  std::abort();
}

void check_message(std::string_view message) {
  require(std::ranges::none_of(message, [](unsigned char c) { return c < ' '; }), "a message has no control character");
}

std::string file_with(std::string_view bytes) {
  static const int descriptor = ::memfd_create("input", 0);
  require(::ftruncate(descriptor, 0) == 0 && ::pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "the input can be written");
  return fmt::format("/proc/self/fd/{}", descriptor);
}

void read_bytes(std::string_view bytes, ReadOptions options) {
  const std::string path = file_with(bytes);
  for (const bool samples : {true, false}) {
    if (!samples) options.level = {}, options.response = {}, options.categories = {};
    options.samples = samples;
    options.may_be_one_column = !samples;
    try {
      read_to_end(path, options);
    } catch (const InvalidArgument& refusal) {
      check_message(refusal.what());
    }
  }
}

}  // namespace haarflow::test
