#include "kernels/api/factories.hpp"
#include "tests/support/backends.hpp"

namespace haarflow::testing {

std::vector<BackendCase> every_backend() {
  std::vector<BackendCase> cases;
  for (const std::string& name : cpu_instruction_sets()) {
    cases.push_back({"cpu_" + name, [name](ThreadPool& pool) { return make_cpu_backend(pool, {name}); }});
  }
  cases.push_back({"cpu_blas", [](ThreadPool& pool) { return make_cpu_backend(pool, {.force_blas = true}); }});
  cases.push_back({"gpu", [](ThreadPool& /*pool*/) { return make_cuda_backend(); }});
  cases.push_back({"gpu_plain", [](ThreadPool& /*pool*/) { return make_cuda_backend({.plain = true}); }});
  cases.push_back({.name = "gpu_libraries",
                   .make = [](ThreadPool& /*pool*/) { return make_cuda_backend({.force_libraries = true}); },
                   .exact = false});
  return cases;
}

}  // namespace haarflow::testing
