#include "host/whitening/basis.hpp"

#include <algorithm>
#include <cmath>

#include "host/core/batches.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/inputs/parts.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/api/buffer.hpp"
#include "kernels/api/factories.hpp"

namespace haarflow {

std::vector<double> haar_bases(ThreadPool& pool, const SweepPlan& plan, Index first, Index count) {
  const Index dim = plan.shape.dim;
  const std::unique_ptr<Backend> cpu = make_cpu_backend(pool);
  const Buffer<double> bases(*cpu, count * dim * dim);
  // The streams of rotation 0 at a layer that no step can have.
  const RotationRange streams = {kMaxLayers, first, count, plan.shape.inputs};
  cpu->whitening<double>().haar({Group::kOrthogonal, plan.options.seed, dim, streams, count, bases.view()});
  return bases.read();
}

std::vector<double> factors_in_haar_bases(ThreadPool& pool, const SweepPlan& plan, const Monitor& monitor) {
  constexpr Index kBatchBytes = Index{16} << 20;
  const Index dim = plan.shape.dim;
  const Index inputs = plan.shape.inputs;
  check_fits_in_memory(2 * OutputLayout{{inputs, dim, dim}}.bytes(), "the spectra in their random bases",
                       "use fewer inputs");
  std::vector<double> factors(inputs * dim * dim);
  const Index batch = std::max<Index>(batch_of<double>(dim, kBatchBytes), pool.size());
  for (Index first = 0; first < inputs; first += batch) {
    report(monitor, {"bases", first, inputs});
    const Index count = std::min(batch, inputs - first);
    std::vector<double> bases = haar_bases(pool, plan, first, count);
    // B sqrt(spectrum) = L U with U orthogonal, so no covariance is formed.
    pool.parallel_for(count, [&](Index item, int /*worker*/) {
      const auto root = blas::dense(&bases[item * dim * dim], dim, dim);
      const auto factor = blas::dense(&factors[(first + item) * dim * dim], dim, dim);
      const double* spectrum = &plan.inputs.parts().spectra[(first + item) * dim];
      for (Index i = 0; i < dim * dim; ++i) root.data[i] *= std::sqrt(spectrum[i % dim]);
      std::vector<double> tau(dim);
      std::vector<double> work;
      blas::lq<double>(root, tau, work);
      for (Index i = 0; i < dim; ++i) {
        for (Index j = 0; j <= i; ++j) factor(i, j) = root(j, j) < 0 ? -root(i, j) : root(i, j);
      }
    });
  }
  return factors;
}

}  // namespace haarflow
