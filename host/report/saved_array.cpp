#include "host/report/saved_array.hpp"

#include <fmt/format.h>

namespace haarflow::figures {

std::unique_ptr<ArrayReader> open_saved_array(const SavedRun& run, std::string_view name,
                                              const std::vector<Index>& shape) {
  std::unique_ptr<ArrayReader> reader = open_array(run.plain_file(name), run.monitor());
  const ArrayLayout& layout = reader->layout();
  if (layout.is_complex || layout.shape != shape) {
    run.refuse(name, fmt::format("is not a real array of shape {}", ArrayLayout{shape}.describe_shape()));
  }
  return reader;
}

}  // namespace haarflow::figures
