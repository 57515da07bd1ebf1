// Each entry point on a card that computes wrongly.
#include <gmock/gmock.h>

#include "haarflow/batched.hpp"
#include "haarflow/haarflow.hpp"
#include "host/flow/network.hpp"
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

TEST_F(SelfCheck, GuardsEveryEntryPoint) {
  const std::vector<double> a = {2, 0, 0, 3};
  const std::vector<std::complex<double>> z = {2, 0, 0, 3};
  const MatrixBatch<double> batch = {a, 2};
  std::vector<float> single = {2}, inverse(1);
  std::vector<std::int32_t> rank(1);
  std::vector<double> one(1), other(1), two(2), four(4), more(4);
  std::vector<std::complex<double>> complex_four(4);
  const Inputs covariance = Inputs::from_covariances(std::vector{2.0, 1.0, 1.0, 3.0}, 2);
  const std::vector<std::pair<std::string, std::function<void(Device&)>>> calls = {
      {"sweeps", [&](Device& d) { sweep(d, Inputs::families({.dim = 3, .vary = 1}), {.layers = 1, .rotations = 1}); }},
      {"bounds", [&](Device& d) { bounds(d, Inputs::from_spectra(std::vector{1.0, 2.0}, 2)); }},
      {"real spectra", [&](Device& d) { analyze(d, covariance, {.rotations = 1}); }},
      {"bounds", [&](Device& d) { scan(d, {.shape = {"x"}, .dim = 2, .scales = 2, .rotations = 1}); }},
      {"orthogonal rotations", [&](Device& d) { haar(d, {.dim = 2}); }},
      {"unitary rotations", [&](Device& d) { haar(d, {.dim = 2, .group = Group::kUnitary}, {complex_four}); }},
      {"cholesky of real", [&](Device& d) { cholesky(d, batch, four); }},
      {"cholesky of complex", [&](Device& d) { cholesky(d, MatrixBatch<std::complex<double>>{z, 2}, complex_four); }},
      {"solve", [&](Device& d) { solve(d, batch, batch, four); }},
      {"inv", [&](Device& d) { inv(d, batch, four); }},
      {"det", [&](Device& d) { det(d, batch, one); }},
      {"slogdet", [&](Device& d) { slogdet(d, batch, one, other); }},
      {"solve_triangular", [&](Device& d) { solve_triangular(d, batch, batch, {}, four); }},
      {"cho_solve", [&](Device& d) { cho_solve(d, batch, batch, four); }},
      {"qr", [&](Device& d) { qr(d, batch, QrMode::kReduced, four, more); }},
      {"svd", [&](Device& d) { svd(d, batch, SvdMode::kFull, four, two, more); }},
      {"svdvals", [&](Device& d) { svdvals(d, batch, two); }},
      {"pinv", [&](Device& d) { pinv(d, batch, four); }},
      {"lstsq", [&](Device& d) { lstsq(d, batch, batch, {four, two, rank, {more.data(), 2}}); }},
      {"polar", [&](Device& d) { polar(d, batch, PolarSide::kRight, four, more); }},
      {"eigh", [&](Device& d) { eigh(d, batch, two, four); }},
      {"sqrtm", [&](Device& d) { sqrtm(d, batch, four); }},
      {"invsqrtm", [&](Device& d) { invsqrtm(d, batch, four); }},
      {"logm", [&](Device& d) { logm(d, batch, four); }},
      {"expm", [&](Device& d) { expm(d, batch, four); }},
      {"powm", [&](Device& d) { powm(d, batch, 2, four); }},
      {"inv of real matrices of up to 1 x 1 in single",
       [&](Device& d) { inv(d, MatrixBatch<float>{single, 1}, inverse); }},
      {"logdet", [&](Device& d) { logdet(d, batch, one); }},
      {"schur_complement", [&](Device& d) { schur_complement(d, batch, one); }},
      {"whiten", [&](Device& d) { whiten(d, batch, four, more); }},
      {"eigenvalues", [&](Device& d) { eigenvalues(d, batch, two); }},
      {"non_standardness", [&](Device& d) { non_standardness(d, batch, one); }},
      {"clamp_singular_values", [&](Device& d) { clamp_singular_values(d, batch, 1, four); }},
      {"entropy_prox", [&](Device& d) { entropy_prox(d, batch, 1, four); }},
      {"logistic regression",
       [&](Device& d) { vi(d, Regression::from_arrays(a, std::vector{0.0, 1.0}, {"logistic"}), {.iterations = 0}); }}};
  for (const auto& [kernels, call] : calls) {
    Device card({.backend = "cuda", .threads = 1});
    defects.results = true;
    EXPECT_THAT([&] { call(card); }, ::testing::ThrowsMessage<RuntimeFailure>(HasSubstr(") for " + kernels)));
    defects.results = false;
    EXPECT_NO_THROW(call(card)) << kernels;
  }
}

TEST_F(SelfCheck, FailsIfThePlainKernelIsWrongToo) {
  defects.sine = 1e-5;
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT([&] { trajectories(card_); }, ::testing::ThrowsMessage<RuntimeFailure>(HasSubstr("another --backend")));
  }
}

}  // namespace
}  // namespace haarflow::simt
