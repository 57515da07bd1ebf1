#include "tests/support/backends.hpp"

#include "kernels/api/factories.hpp"
#include "tests/simt/machine.hpp"

namespace haarflow::testing {
namespace {

BackendCase emulated_card(const std::string& name, CudaOptions options) {
  return {.name = "emulated_" + name,
          .make = [options](ThreadPool& /*pool*/) { return make_cuda_backend(options); },
          .exact = !options.force_libraries,
          .emulated = true};
}

}  // namespace

std::vector<BackendCase> every_backend() {
  return {emulated_card("plain", {.ordinal = simt::kForwardCard, .plain = true}),
          emulated_card("reverse", {.ordinal = simt::kReverseCard}),
          emulated_card("shuffled", {.ordinal = simt::kShuffledCard}),
          emulated_card("libraries", {.ordinal = simt::kShuffledCard, .force_libraries = true})};
}

}  // namespace haarflow::testing
