// The loader of cuBLAS and cuSOLVER. It needs no driver.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "haarflow/error.hpp"
#include "kernels/cuda/library_table.hpp"

namespace haarflow::gpu {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

template <class Table>
void expect_distinct_functions(const Table& table) {
  std::array<std::uintptr_t, sizeof(Table) / sizeof(std::uintptr_t)> addresses{};
  std::memcpy(addresses.data(), static_cast<const void*>(&table), sizeof table);
  std::ranges::sort(addresses);
  EXPECT_NE(addresses[0], 0);
  EXPECT_EQ(std::ranges::adjacent_find(addresses), addresses.end());
}

TEST(LibraryLoader, FindsEveryFunctionInTheRealLibrariesEachOnItsOwn) {
  expect_distinct_functions(load_blas_table({.solver = "libabsent.so.1"}));
  expect_distinct_functions(load_solver_table());
}

TEST(LibraryLoader, LooksFirstBesideTheLoadedLibraryAndReportsEveryAttempt) {
  const std::string packages = HAARFLOW_MOCK_PACKAGES;
  LibraryFiles files = {"libmock_cublas.so", "libmock_cusolver.so", "libabsent.so.2"};
  EXPECT_THAT([&] { load_solver_table(files); }, ThrowsMessage<RuntimeFailure>(HasSubstr("cannot load")));

  ASSERT_NE(dlopen((packages + "/cublas/lib/libmock_cublas.so").c_str(), RTLD_NOW), nullptr);  // As PyTorch does.
  EXPECT_THAT([&] { load_solver_table(files); },
              ThrowsMessage<RuntimeFailure>(HasSubstr(packages + "/cusolver/lib/libmock_cusolver.so has no function")));
  files.solver = "libabsent.so.1";
  EXPECT_THAT(
      [&] { load_solver_table(files); },
      ThrowsMessage<RuntimeFailure>(AllOf(HasSubstr("(" + packages + "/cublas/lib/libabsent.so.1: cannot open"),
                                          HasSubstr("; " + packages + "/cusolver/lib/libabsent.so.1: cannot open"),
                                          HasSubstr("; libabsent.so.1: cannot open"), HasSubstr("LD_LIBRARY_PATH"))));
}

}  // namespace
}  // namespace haarflow::gpu
