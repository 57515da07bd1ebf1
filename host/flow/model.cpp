#include "host/flow/model.hpp"

#include <fmt/format.h>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"

namespace haarflow {

void Design::check() const {
  check_dim(dim, "the data");
  if (images && depth > kImageBlocks) {
    throw InvalidArgument(fmt::format("--depth is {}, but the network for images has {} blocks", depth, kImageBlocks));
  }
  check_range(depth, 1, images ? kImageBlocks : kMaxLayers, "--depth");
  check_range(hidden, 1, kMaxDim, "--hidden");
  const Architecture blocks = architecture();
  check_fits_in_memory(static_cast<double>(blocks.parameters() + blocks.rotation_entries()) * 2 * sizeof(float),
                       "the network", "lower --depth or --hidden");
}

Architecture Design::architecture() const {
  return images ? Architecture::for_images(depth, hidden, coupling)
                : Architecture::for_tables(dim, depth, hidden, coupling);
}

std::vector<std::string> list_couplings() { return coupling_names(); }

std::int64_t Flow::dim() const { return parts_->design.dim; }
std::int64_t Flow::depth() const { return parts_->design.depth; }
std::int64_t Flow::parameters() const { return std::ssize(parts_->weights.parameters); }
bool Flow::is_images() const { return parts_->design.images; }
double Flow::default_temperature() const { return is_images() ? 0.7 : 1; }
const std::string& Flow::coupling() const { return parts_->design.coupling.name; }

Dataset Flow::read_data(const std::filesystem::path& path, const DatasetOptions& options,
                        const Monitor& monitor) const {
  Dataset data = read_for(path, options, parts_->columns, monitor);
  const bool transposed = data.parts().transposed;
  if (!options.transpose && parts_->asked_to_transpose == !transposed) {
    const char* flag = transposed ? "--no-transpose" : "--transpose";
    warn(monitor,
         fmt::format("{}: the flow was trained with {}; if these images are stored like those, give it here too",
                     data.parts().name, flag));
  }
  return data;
}

void warn_if_unfinished(const Flow::Parts& flow, const Monitor& monitor) {
  if (!flow.unfinished_step) return;
  warn(monitor,
       fmt::format("this model is unfinished: its training was interrupted or diverged, or is still going, and "
                   "this is its checkpoint of step {}; --resume goes on with one that was interrupted",
                   *flow.unfinished_step));
}

void check_deviation(double value, std::string_view option) {
  constexpr double kMost = 1e18;
  if (value >= 0 && value <= kMost) return;
  throw InvalidArgument(fmt::format("{} is {}, but must be from 0 to {}", option, value, kMost));
}

}  // namespace haarflow
