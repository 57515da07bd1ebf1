// The host's LAPACK, on matrices that end at a page which may not be read. No sanitizer sees inside OpenBLAS.
#include "kernels/api/blas.hpp"

#include <cblas.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <numeric>

#include "kernels/api/blas_lock.hpp"

namespace haarflow::blas {
namespace {

TEST(Blas, ReadsNothingPastAComplexMatrix) {
  constexpr Index kBytes = 1 << 17;
  auto* memory =
      static_cast<char*>(mmap(nullptr, 2 * kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(memory + kBytes, kBytes, PROT_NONE), 0);
  for (Index dim = 66; dim < 70; ++dim) {
    for (const bool as_factor : {false, true}) {
      const auto a = dense(reinterpret_cast<Complex*>(memory + kBytes) - dim * dim, dim, dim);
      double trace = 0;
      for (Index n = 0; n < dim * dim; ++n) {
        a.data[n] = n % dim > n / dim ? 0 : n % dim == n / dim ? 9 : Complex(std::sin(n), std::cos(n * n));
        trace += as_factor ? abs2(a.data[n]) : n % dim == n / dim ? 9 : 0;
      }
      const std::vector<double> values = as_factor ? squared_singular_values(a) : eigenvalues(a);
      EXPECT_NEAR(std::reduce(values.begin(), values.end()) / trace, 1, 1e-13);
    }
  }
  munmap(memory, 2 * kBytes);
}

TEST(Blas, GivesTheProgramItsThreadsBackAfterTheLastLock) {
  const int before = openblas_get_num_threads();
  openblas_set_num_threads(2);
  const int chosen = openblas_get_num_threads();  // A serial OpenBLAS stays at 1.
  {
    const Lock outer;
    {
      const Lock inner;
    }
    EXPECT_EQ(openblas_get_num_threads(), 1);
  }
  EXPECT_EQ(openblas_get_num_threads(), chosen);
  openblas_set_num_threads(before);
}

}  // namespace
}  // namespace haarflow::blas
