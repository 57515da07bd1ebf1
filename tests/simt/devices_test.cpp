// Which card a Device takes, and what it says of the others.
#include <gmock/gmock.h>

#include "haarflow/batched.hpp"
#include "haarflow/haarflow.hpp"
#include "host/core/device.hpp"
#include "tests/simt/machine.hpp"

namespace haarflow::simt {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const CardSpec kTuring = {.name = "T4", .major = 7, .minor = 5, .has_code = false};

TEST(Devices, AreListedWithoutAContextOrAChangeOfTheCurrentCard) {
  const TemporaryMachine machine({.cards = {kTuring, {.major = 8, .minor = 6}, {.major = 10}, {.major = 12}}});
  const std::vector<DeviceInfo> devices = list_devices();
  ASSERT_EQ(devices.size(), 5);
  EXPECT_FALSE(devices[1].usable);
  EXPECT_TRUE(devices[2].usable && devices[3].usable && devices[4].usable);
  EXPECT_EQ(machine.usage().contexts, 0);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
}

TEST(Devices, WarnOfACardThatIsPassedOver) {
  const TemporaryMachine machine({.cards = {kTuring, {.name = "Built for", .major = 8, .minor = 6}}});
  const Device automatic({.threads = 1});
  EXPECT_EQ(automatic.backend(), "cuda:1");
  EXPECT_EQ(automatic.name(), "Built for");
  const auto reason = AllOf(HasSubstr("no code for cuda:0 (T4"), HasSubstr("ARCHITECTURES=75"), Not(HasSubstr("12")));
  EXPECT_THAT(automatic.warnings(), ElementsAre(reason));
  EXPECT_EQ(machine.usage().contexts, 1);
  EXPECT_THAT([] { Device({.backend = "cuda:0"}); }, ::testing::ThrowsMessage<RuntimeFailure>(reason));
}

TEST(Devices, GiveAdviceForAV100ThatTheToolkitCanFollow) {
  const TemporaryMachine machine({.cards = {{.name = "V100", .major = 7, .has_code = false}}});
  const Device automatic({.threads = 1});
  EXPECT_EQ(automatic.backend(), "cpu");
  ASSERT_THAT(automatic.warnings(), ElementsAre(HasSubstr("ARCHITECTURES=70")));
  EXPECT_EQ(automatic.warnings()[0].find("a CUDA 12 toolkit") != std::string::npos, CUDART_VERSION >= 13'000);
}

TEST(Devices, AreTakenInTurnByTheProcessesOfAMachine) {
  const TemporaryMachine machine({.cards = {{}, kTuring, {}}});
  const auto taken = [](int card, const std::string& backend) { return Device({backend, 1, card}).backend(); };
  EXPECT_THAT((std::vector{taken(0, "auto"), taken(1, "cuda"), taken(2, "auto"), taken(1, "cuda:0"), taken(1, "cpu")}),
              ElementsAre("cuda:0", "cuda:2", "cuda:0", "cuda:0", "cpu"));
}

/// It has 8000 flop a second in double precision.
const CardSpec kSlowInDouble = {.name = "Slow", .major = 8, .minor = 9, .double_slowdown = 64, .kilohertz = 1};

TEST(Devices, AutoLeavesDoublePrecisionToTheCpuIfTheCardIsSlowerAtIt) {
  const TemporaryMachine machine({.cards = {kSlowInDouble}});
  Device automatic({.threads = 1});
  EXPECT_EQ(automatic.backend(), "cuda:0");  // For the flows.
  const Inputs inputs = Inputs::families({.dim = 4, .vary = 1});
  const std::vector<double> matrix = {2, 1, 1, 2};
  std::vector<double> values(4);
  sweep(automatic, inputs, {.layers = 2, .rotations = 1});
  bounds(automatic, inputs);
  haar(automatic, {.dim = 2});
  haar(automatic, {.dim = 2}, Span<double>(values));
  cholesky(automatic, MatrixBatch<double>{matrix, 2}, values);
  scan(automatic, {.dim = 4, .scales = 2, .rotations = 2});
  analyze(automatic, Inputs::from_covariances(matrix, 2));
  vi(automatic, Regression::from_arrays(matrix, std::vector{0.0, 1.0}, {.model = "logistic"}), {.iterations = 1});
  EXPECT_EQ(machine.usage().blocks, 0);
  EXPECT_THAT(automatic.for_double_precision().fallback_reason(), HasSubstr("--backend cuda:0 takes it anyway"));

  const std::shared_ptr<void> memory = allocate_on_device(automatic, 4 * sizeof(double));
  haar(automatic, {.dim = 2}, Span<double>(static_cast<double*>(memory.get()), 4, Memory::kDevice));
  EXPECT_GT(machine.usage().blocks, 0);
  Device asked({.backend = "cuda", .threads = 1});
  EXPECT_EQ(&asked.for_double_precision(), &asked);
}

TEST(Devices, AutoLeavesDoublePrecisionToAFastCardIfThereIsOne) {
  const TemporaryMachine machine({.cards = {kSlowInDouble, {}}});
  EXPECT_EQ(Device({.threads = 1}).for_double_precision().backend(), "cuda:1");
  Device fast({.threads = 1, .card = 1});
  EXPECT_EQ(&fast.for_double_precision(), &fast);
}

TEST(Devices, CountTheMultiplyAddsOfTheirPeak) {
  const TemporaryMachine machine({.cards = {{.multiprocessors = 1}, {.multiprocessors = 1, .double_slowdown = 64}}});
  const auto flop = [](const char* backend) { return Device({backend, 1}).parts().backend->multiply_add(3); };
  EXPECT_EQ(flop("cuda:0"), 3 * 16 * 4 * (2 * 16 * 8 * 8));  // 16 warps, with four products in a round.
  EXPECT_EQ(flop("cuda:1"), 3 * 512 * 16 * 2);
}

}  // namespace
}  // namespace haarflow::simt
