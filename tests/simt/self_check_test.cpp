// A sweep or a flow on a card that computes wrongly.
#include <gmock/gmock.h>

#include "haarflow/haarflow.hpp"
#include "host/flow/self_check.hpp"
#include "tests/simt/defects.hpp"
#include "tests/simt/machine.hpp"
#include "tests/support/compare.hpp"

namespace haarflow::simt {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SelfCheck : public ::testing::Test {
 protected:
  void TearDown() override { defects = {}; }

  std::vector<double> trajectories(Device& device) {
    const Monitor monitor{.progress = {}, .warning = [&](const std::string& text) { warnings_.push_back(text); }};
    return sweep(device, Inputs::families({.dim = 6, .vary = 1}), {.layers = 2, .rotations = 1}, monitor)
        .trajectories.values;
  }

  TemporaryMachine machine_;
  Device card_{{.backend = "cuda", .threads = 1}};
  std::vector<std::string> warnings_;
};

TEST_F(SelfCheck, RunsOnlyAtTheFirstUse) {
  trajectories(card_);
  const Index first = machine_.usage().blocks;
  trajectories(card_);
  EXPECT_LT(machine_.usage().blocks - first, first);
  EXPECT_TRUE(warnings_.empty());
}

TEST_F(SelfCheck, TurnsFromWrongTensorCoresToThePlainKernel) {
  defects.mma = 1e-7;
  Device cpu({.backend = "cpu", .threads = 1});
  for (int call = 0; call < 2; ++call) {
    EXPECT_TRUE(testing::all_close(trajectories(card_), trajectories(cpu), {.relative = 1e-10}));
  }
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("the fast kernels give wrong results on cuda:0")));
}

TEST_F(SelfCheck, RefusesAFlowOnACardThatRoundsAsTf32Would) {
  const Architecture table = Architecture::for_tables(5, 3, 8);
  defects.sgemm = 1e-3;
  EXPECT_THAT([&] { check_flow_kernels(card_.parts(), table); },
              ::testing::ThrowsMessage<RuntimeFailure>(HasSubstr("another --backend")));
  defects = {};
  check_flow_kernels(card_.parts(), table);
  const Index blocks = machine_.usage().blocks;
  check_flow_kernels(card_.parts(), table);
  EXPECT_EQ(machine_.usage().blocks, blocks);
}

TEST_F(SelfCheck, FailsIfThePlainKernelIsWrongToo) {
  defects.sine = 1e-5;
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT([&] { trajectories(card_); }, ::testing::ThrowsMessage<RuntimeFailure>(HasSubstr("another --backend")));
  }
}

}  // namespace
}  // namespace haarflow::simt
