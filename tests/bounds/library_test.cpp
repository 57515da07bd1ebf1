// bounds() and write_bounds().
#include <gmock/gmock.h>

#include <sstream>

#include "haarflow/bounds.hpp"
#include "host/whitening/bounds.hpp"
#include "tests/bounds/spectra.hpp"
#include "tests/kernels/seam.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/files.hpp"

namespace haarflow::testing {
namespace {

using reference::Matrix;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

HAARFLOW_BACKEND_SUITE(BoundsOfInputs);

Inputs inputs_of(const Spectrum& spectrum) {
  return Inputs::from_spectra(std::vector<double>(spectrum.begin(), spectrum.end()), std::ssize(spectrum));
}

Inputs inputs_of(const std::vector<double>& matrices, Index dim) { return Inputs::from_covariances(matrices, dim); }
Inputs inputs_of(const std::vector<Complex>& matrices, Index dim) {
  return Inputs::from_covariances({reinterpret_cast<const std::complex<double>*>(matrices.data()), matrices.size()},
                                  dim);
}

std::vector<double> numbers_of(const Bounds& b) { return {b.s, b.unitary, b.var_max, b.loss_only, b.gamma, b.log_gap}; }
std::vector<double> numbers_of(const ExactBounds& b) {
  return {b.s, b.unitary, b.var_max, b.loss_only, b.loss_only / b.s, b.log_gap};
}

TEST_P(BoundsOfInputs, MatchValuesKnownFromMpmath) {
  const auto expect = [&](const Spectrum& spectrum, const std::vector<double>& known, double tolerance = 1e-13) {
    const Bounds b = bounds(device(), inputs_of(spectrum)).at(0);
    EXPECT_TRUE(all_close({b.s, b.unitary, b.var_max, b.loss_only}, known, {tolerance})) << spectrum.size();
  };
  expect({1, 4}, {0.223143551314210, 0.0721563515921632, 0.163470172497927, 0.197496904120435});
  expect({1, 2, 3, 4, 5}, {0.352784850279251, 0.180195567942732, 0.278676878125529, 0.328724192070753});
  expect(linear(48, 0.1, 2), {5.09503074159262, 2.89553014357609, 4.18264975113609, 5.09500962086381});
  expect(two_levels(48, 1, 10), {2.97311361974280, 1.32569222865549, 2.12533310273050, 2.97221601577299});
  expect(linear(48, 1 - 1e-6, 1 + 1e-6), {4.17021277e-12, 2.08420100e-12, 2.12592328e-12, 2.12593304e-12}, 3e-9);
  expect(geometric(48, 1e-10, 1e10), {471.006180473771, 235.026846187519, 466.018717658213, 471.006180473771});
  expect(geometric(784, 1e-2, 30), {755.167834808438, 377.583063533785, 714.240752560313, 755.167834808438});
}

TEST_P(BoundsOfInputs, AreZeroAtTheIdentityWhereTheRateIsUndefined) {
  const std::vector<double> expected = {0, 0, 0, 0, kNan, kNan};
  EXPECT_TRUE(same(numbers_of(bounds(device(), inputs_of(Spectrum(7, 0.3))).at(0)), expected));
  EXPECT_TRUE(same(numbers_of(bounds(device(), inputs_of(std::vector<double>{3, 0, 0, 3}, 2)).at(0)), expected));
}

TEST_P(BoundsOfInputs, KeepTheRateWhereItRoundsToOne) {
  for (const Spectrum& spectrum :
       {linear(9, 1, 1 + 1e-9), linear(9, 1, 5), geometric(9, 1, 1e4), two_levels(30, 1, 1e20)}) {
    EXPECT_TRUE(all_close(numbers_of(bounds(device(), inputs_of(spectrum), {.active = 7}).at(0)),
                          numbers_of(reference::integral_bounds(spectrum, 7)), {1e-12}));
  }
}

/// Dense covariances: in units that differ by up to 1e10, in no order, and others ever nearer to the identity.
template <class T>
void expect_bounds_of_covariances(Device& device, Index dim, Index active) {
  std::vector<T> matrices;
  std::vector<Spectrum> spectra;
  const auto add = [&](const Matrix& a, long double shift) {
    a.append_to(matrices);
    Matrix rounded(&matrices[matrices.size() - dim * dim], dim);
    for (Index i = 0; i < dim; ++i) rounded(i, i) -= shift;
    spectra.push_back(reference::eigenvalues(rounded));
    for (long double& x : spectra.back()) x += shift;
  };
  for (const double spread : {1.0, 30.0, 150.0, 1e3, 1e6, 1e10}) {
    Matrix a = reference::random_covariance(dim, kIsComplex<T>, 1);
    const auto unit = [&](Index i) -> long double { return std::pow(spread, (i * 5 + 3) % dim / (dim - 1.0)); };
    for (Index k = 0; k < dim * dim; ++k) a(k / dim, k % dim) *= unit(k / dim) * unit(k % dim);
    add(a, 0);
  }
  for (const long double size : {1e-2, 1e-5, 1e-8}) {
    Matrix a = reference::random_covariance(dim, kIsComplex<T>, 2);
    for (Index k = 0; k < dim * dim; ++k)
      a(k / dim, k % dim) = a(k / dim, k % dim) * size + (k / dim == k % dim ? 1.0L : 0);
    add(a, 1);
  }
  const Inputs inputs = inputs_of(matrices, dim);
  const std::vector<Bounds> result = bounds(device, inputs, {active});
  ASSERT_EQ(result.size(), spectra.size());
  for (Index i = 0; i < std::ssize(spectra); ++i) {
    EXPECT_TRUE(all_close(numbers_of(result[i]), numbers_of(reference::integral_bounds(spectra[i], active)), {1e-9}))
        << i;
    std::vector<double> expected;
    append_with_unit_mean(spectra[i], expected);
    EXPECT_TRUE(all_close(input_spectra(device.parts(), inputs.parts(), i), expected, {1e-10})) << i;
  }
}

TEST_P(BoundsOfInputs, KeepTheSmallEigenvaluesOfCovariances) {
  expect_bounds_of_covariances<double>(device(), 2, 1);
  expect_bounds_of_covariances<double>(device(), 12, 2);
  expect_bounds_of_covariances<Complex>(device(), 7, 3);
}

TEST_P(BoundsOfInputs, CrossBatchesWithProgressAndCanBeCancelled) {
  constexpr Index kCount = 70'000;
  std::vector<double> spectra;
  for (Index i = 0; i < kCount; ++i) spectra.insert(spectra.end(), {1, 1 + 1e-4 * i, 2});
  const Inputs inputs = Inputs::from_spectra(spectra, 3);
  std::vector<Index> done;
  const Monitor monitor{[&](const Progress& progress) { return done.push_back(progress.done), true; }, {}};
  const std::vector<Bounds> result = bounds(device(), inputs, {}, monitor);
  ASSERT_GT(done.size(), 2U);
  EXPECT_EQ(done.back(), kCount);
  for (const Index i : {done[1] - 1, done[1], kCount - 1}) {
    const Spectrum spectrum(spectra.begin() + 3 * i, spectra.begin() + 3 * i + 3);
    EXPECT_TRUE(all_close(numbers_of(result.at(i)), numbers_of(reference::integral_bounds(spectrum, 1)), {1e-12}));
  }
  EXPECT_THROW(bounds(device(), inputs, {}, {[](const Progress& progress) { return progress.done == 0; }, {}}),
               Cancelled);
}

class BoundsFile : public ::testing::Test {
 protected:
  Device device{{.backend = "cpu"}};
  test::TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "bounds.csv";
  Inputs inputs = Inputs::from_spectra(std::vector<double>{1, 2, 7, 4, 4, 4}, 3);
};

TEST_F(BoundsFile, HoldsEveryNumberExactly) {
  const std::vector<Bounds> result = write_bounds(device, inputs, {}, {path});
  std::istringstream text(test::read_file(path));
  std::string line;
  std::getline(text, line);
  EXPECT_EQ(line, "input,label,s,unitary,var_max,loss_only,gamma,log_gap");
  for (const Index input : {0, 1}) {
    std::getline(text, line);
    const std::string start = std::to_string(input) + "," + inputs.label(input) + ",";
    ASSERT_THAT(line, ::testing::StartsWith(start));
    std::istringstream cells(line.substr(start.size()) + ",");
    std::vector<double> numbers;
    for (std::string cell; std::getline(cells, cell, ',');) numbers.push_back(cell.empty() ? kNan : std::stod(cell));
    EXPECT_TRUE(same(numbers, numbers_of(result[input])));
  }
  EXPECT_FALSE(std::getline(text, line));
}

TEST_F(BoundsFile, ReplacesOnlyItsOwnKindAndOnlyByForce) {
  const auto refuses = [&](const OutputOptions& output, const char* why) {
    EXPECT_THAT([&] { write_bounds(device, inputs, {}, output); }, ThrowsMessage<InvalidArgument>(HasSubstr(why)));
  };
  write_bounds(device, inputs, {}, {path});
  const std::string before = test::read_file(path);
  refuses({path}, "add --force");
  refuses({folder.path(), true}, "plain file");
  refuses({folder.write("data.csv", "1,2,3\n"), true}, "only a table of bounds");
  refuses({folder.path() / "missing" / "b.csv"}, "there is no folder");
  refuses({"-"}, "must name");
  write_bounds(device, inputs, {.active = 2}, {path, true});
  EXPECT_NE(test::read_file(path), before);
}

TEST_F(BoundsFile, DoesNotAppearAfterAnErrorOrACancel) {
  for (const Index active : {0, 3}) {
    EXPECT_THAT([&] { write_bounds(device, inputs, {active}, {path}); },
                ThrowsMessage<InvalidArgument>(HasSubstr("--active")));
  }
  EXPECT_THROW(write_bounds(device, inputs, {}, {path}, {[](const Progress&) { return false; }, {}}), Cancelled);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace haarflow::testing
