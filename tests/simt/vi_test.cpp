// Descents on a card that is small, or computes wrongly.
#include "host/vi/model.hpp"
#include "tests/simt/defects.hpp"
#include "tests/simt/machine.hpp"
#include "tests/vi/models.hpp"

namespace haarflow::simt {
namespace {

TEST(ViOnACard, IsRefusedIfTheCardComputesWronglyAndCheckedOnlyOnce) {
  const TemporaryMachine machine;
  Device card({.backend = "cuda", .threads = 1});
  defects.sine = 1e-7;
  EXPECT_THROW(vi(card, testing::random_regression(true, 4, 2), {.iterations = 0}), RuntimeFailure);
  defects = {};
  check_vi_kernels(card.parts(), true);
  const Index blocks = machine.usage().blocks;
  check_vi_kernels(card.parts(), true);
  EXPECT_EQ(machine.usage().blocks, blocks);
}

TEST(ViOnACard, GoesInGroupsThatFitAndIsRefusedIfNoneDoes) {
  const Regression regression = testing::random_regression(false, 30, 24);
  const auto run_with = [&](Index bytes) {
    const TemporaryMachine machine({.cards = {{.memory_bytes = bytes}}});
    Device card({.backend = "cuda", .threads = 1});
    return vi(card, regression, {.method = {"naive"}, .iterations = 1});
  };
  const ViResult whole = run_with(64 << 20);
  const ViResult grouped = run_with(700 << 10);  // 33 members alone take more.
  for (int k = 0; k < 33; ++k) EXPECT_TRUE(testing::same(grouped.descents[k].objective, whole.descents[k].objective));
  EXPECT_THROW(run_with(20 << 10), InvalidArgument);
}

}  // namespace
}  // namespace haarflow::simt
