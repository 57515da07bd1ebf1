// The families, and spectra, covariances and rotations that are given.
#include <cmath>
#include <numeric>

#include "host/data/inputs.hpp"
#include "tests/inputs/fixture.hpp"

namespace haarflow::test {
namespace {

using Reals = std::vector<double>;
using ComplexValues = std::vector<std::complex<double>>;

Reals linspace(double first, double last, Index count) {
  Reals values(count);
  for (Index i = 0; i < count; ++i) values[i] = first + (last - first) * i / (count - 1.0);
  return values;
}

Reals geomspace(double first, double last, Index count) {
  Reals values = linspace(std::log10(first), std::log10(last), count);
  for (double& value : values) value = std::pow(10, value);
  return values;
}

Reals scaled(Reals values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

double mean(std::span<const double> values) { return std::reduce(values.begin(), values.end()) / values.size(); }
double spectrum_s(const Reals& values) { return Inputs::from_spectra(values, std::ssize(values)).parts().s[0]; }
Inputs covariance(const Reals& values) {
  return Inputs::from_covariances(values, std::lround(std::sqrt(values.size())));
}
double covariance_s(const Reals& values) { return covariance(values).parts().s[0]; }

/// The orthonormal basis of the discrete sine transform, which is symmetric.
Reals sine_basis(Index dim) {
  Reals q(dim * dim);
  for (Index i = 0; i < dim * dim; ++i) {
    const Index product = (i / dim + 1) * (i % dim + 1) % (2 * dim + 2);
    q[i] = std::sqrt(2.0 / (dim + 1)) * std::sin(M_PI * product / (dim + 1));
  }
  return q;
}

/// (Q diag) Q* in the arithmetic of T, which leaves it asymmetric in its last digits.
template <class T>
std::vector<T> rotated(const Reals& spectrum) {
  const Index dim = std::ssize(spectrum);
  const Reals q = sine_basis(dim);
  std::vector<T> a(dim * dim);
  for (Index i = 0; i < dim * dim; ++i) {
    for (Index k = 0; k < dim; ++k) a[i] += T(q[i / dim * dim + k]) * T(spectrum[k]) * T(q[i % dim * dim + k]);
  }
  return a;
}

TEST(Families, GiveThePapersInputs) {
  const Inputs inputs = Inputs::families();
  ASSERT_EQ(inputs.count(), 640);
  const std::span s = inputs.parts().s;
  EXPECT_NEAR(mean(s.subspan(0, 128)), 10.599322, 5e-7);
  EXPECT_NEAR(mean(s.subspan(128, 128)), 10.599422, 5e-7);
  EXPECT_NEAR(mean(s.subspan(256, 128)), 68.326140, 5e-7);
  // The means of 100 000 spectra drawn by NumPy, within 5 standard errors of a mean of 128.
  EXPECT_NEAR(mean(s.subspan(384, 128)), 7.28, 0.88);
  EXPECT_NEAR(mean(s.subspan(512, 128)), 101.2, 4.9);
  EXPECT_EQ(inputs.label(0), "one v=0.001");
  EXPECT_EQ(inputs.label(383), "halves v=1000");
  EXPECT_EQ(inputs.label(401), "uniform 17");
  for (Index i = 0; i < 640; ++i) EXPECT_NEAR(mean(std::span(inputs.parts().spectra).subspan(48 * i, 48)), 1, 1e-15);
}

TEST(Families, FollowTheirDefinitionsAtAnOddSize) {
  const Inputs inputs = Inputs::families(
      {.family = {"halves", "one", "all-but-one", "one"}, .dim = 3, .vary = 3, .vmax = 4, .epsilon = 0.5});
  const Reals expected[] = {{0.125, 1, 1.5}, {2, 1, 1.5},   {0.125, 0.25, 1.5},
                            {2, 4, 1.5},     {0.125, 4, 6}, {2, 0.25, 0.375}};
  ASSERT_EQ(inputs.count(), 6);
  for (Index i = 0; i < 18; ++i)
    EXPECT_DOUBLE_EQ(inputs.parts().spectra[i], expected[i / 3][i % 3] / mean(expected[i / 3]));
  EXPECT_EQ(std::get<std::vector<std::string>>(inputs.parts().options[0].second),
            (std::vector<std::string>{"one", "all-but-one", "halves"}));
  EXPECT_EQ(Inputs::families({.family = {"one"}, .vary = 1}).label(0), "one v=0.001");
}

TEST(Families, DependOnTheSeedAndNotOnEachOther) {
  const Reals all = Inputs::families({.dim = 5, .vary = 4, .seed = 7}).parts().spectra;
  const auto alone = [](const char* family, std::uint64_t seed) {
    return Inputs::families({.family = {family}, .dim = 5, .vary = 4, .seed = seed}).parts().spectra;
  };
  EXPECT_EQ(alone("uniform", 7), Reals(all.begin() + 60, all.begin() + 80));
  EXPECT_EQ(alone("log-uniform", 7), Reals(all.begin() + 80, all.end()));
  EXPECT_NE(alone("uniform", 7), alone("uniform", 8));
}

TEST(Families, NameABadOption) {
  const std::pair<FamilyOptions, const char*> cases[] = {
      {{.family = {"two"}}, "--family is 'two'"},
      {{.dim = 1}, "--dim"},
      {{.dim = 8193}, "--dim"},
      {{.vary = 0}, "--vary"},
      {{.dim = 8192, .vary = 1 << 29}, "memory"},
      {{.vmax = 1}, "--vmax"},
      {{.vmax = NAN}, "--vmax"},
      {{.vmax = 1e13}, "lower --vmax"},
      {{.epsilon = 1}, "--epsilon"},
      {{.epsilon = -0.1}, "--epsilon"},
  };
  for (const auto& bad : cases) EXPECT_TRUE(refuses([&] { Inputs::families(bad.first); }, {bad.second}));
}

TEST(Spectra, HaveTheKnownNonStandardnessAtAnyMagnitude) {
  Reals spike(48, 1);
  spike[0] = 10;
  const std::pair<Reals, double> table[] = {
      {{1, 4}, 0.223143551314210},
      {{1, 2, 3, 4, 5}, 0.352784850279251},
      {linspace(0.1, 2, 48), 5.09503074159262},
      {spike, 2.97311361974280},
      {geomspace(1e-10, 1e10, 48), 471.006180473771},
      {geomspace(1e-2, 30, 784), 755.167834808438},
      {{1e-12, 1e12}, 12 * std::log(10) - std::log(2)},
      {Reals(49, 0.1), 0},
  };
  for (const auto& [spectrum, s] : table) {
    for (const double factor : {1.0, 1e295, 1e-295}) EXPECT_NEAR(spectrum_s(scaled(spectrum, factor)), s, 1e-14 * s);
  }
  EXPECT_NEAR(spectrum_s({0.4e308, 1.6e308}), 0.223143551314210, 1e-15);
  EXPECT_NEAR(spectrum_s({0x1p-1074, 0x1p-1072}), 0.223143551314210, 1e-15);
  EXPECT_NEAR(spectrum_s(linspace(1 - 1e-6, 1 + 1e-6, 48)), 4.17021277e-12, 1e-20);
}

TEST(Spectra, KeepTheirDigitsNearTheIdentity) {
  for (int power = 1; power <= 51; ++power) {
    const double gap = std::ldexp(1, -power);
    const double delta = gap / (6 + gap);  // The scaled spectrum is 1 - delta, 1 + delta.
    const double s = -std::log1p(-delta * delta) / 2;
    EXPECT_NEAR(spectrum_s({3, 3 + gap}), s, 2e-15 * s) << power;
    EXPECT_NEAR(covariance_s({3, 0, 0, 3 + gap}), s, 2e-15 * s) << power;
    EXPECT_NEAR(covariance_s({3, 3 * delta, 3 * delta, 3}), s, 2e-15 * s) << power;
  }
}

TEST(Spectra, NameABadItem) {
  const std::pair<double, const char*> cases[] = {
      {NAN, "non-finite"}, {HUGE_VAL, "non-finite"}, {0, "singular"}, {-1, "indefinite"}, {1.1e24, "condition number"}};
  for (const auto& bad : cases) {
    EXPECT_TRUE(refuses([&] { Inputs::from_spectra(Reals{1, 2, 1, bad.first}, 2); }, {"spectrum 1 ", bad.second}));
  }
  EXPECT_TRUE(refuses([] { Inputs::from_spectra(Reals{1, 2, 3}, 2); }, {"3 values"}));
  EXPECT_TRUE(refuses([] { Inputs::from_spectra(Reals{}, 2); }, {"0 values"}));
  EXPECT_TRUE(refuses([] { Inputs::from_spectra(Reals{1}, 1); }, {"at least 2"}));
}

TEST(Covariances, GiveAFactorOfUnitMeanEigenvalue) {
  for (const Index dim : {2, 7, 48, 130}) {
    const Reals spectrum = linspace(0.1, 2, dim);
    const Reals a = rotated<double>(spectrum);
    for (const double factor : {1.0, 1e300, 1e-300}) {
      const Inputs inputs = covariance(scaled(a, factor));
      EXPECT_NEAR(inputs.parts().s[0], spectrum_s(spectrum), 1e-14 * dim);
      const auto& l = std::get<Reals>(inputs.parts().factors);
      for (Index i = 0; i < dim * dim; ++i) {
        const double* row = &l[i / dim * dim];
        ASSERT_NEAR(std::inner_product(row, row + dim, &l[i % dim * dim], 0.0), a[i] / 1.05, 1e-14);
        ASSERT_TRUE(i % dim <= i / dim || l[i] == 0);
      }
    }
  }
  EXPECT_NEAR(covariance_s({4, 2, 2, 3}), std::log(3.5) - std::log(8) / 2, 1e-15);
  EXPECT_EQ(covariance_s({0.3, 0, 0, 0.3}), 0);
}

TEST(Covariances, MayBeHermitian) {
  const Inputs inputs = Inputs::from_covariances(ComplexValues{2, {0, 1}, {0, -1}, 2}, 2);
  ASSERT_TRUE(inputs.is_complex());
  EXPECT_NEAR(inputs.parts().s[0], -std::log(0.75) / 2, 1e-15);
  EXPECT_NEAR(std::get<std::vector<Complex>>(inputs.parts().factors)[2].im, -0.5, 1e-15);  // -i/sqrt(2) before scaling.
  for (const ComplexValues& bad : {ComplexValues{2, {0, 1}, {0, 1}, 2}, ComplexValues{{2, 1}, 0, 0, 2}}) {
    EXPECT_TRUE(refuses([&] { Inputs::from_covariances(bad, 2); }, {"not Hermitian"}));
  }
}

TEST(Covariances, NameABadItemAloneOrInABatch) {
  const std::pair<Reals, const char*> cases[] = {
      {{1, NAN, NAN, 1}, "non-finite"},
      {{HUGE_VAL, 0, 0, 1}, "non-finite"},
      {{1, NAN, 0, 1}, "row 1, column 2"},
      {{1, 1, 1, 1}, "pivot 2"},
      {{1, 2, 2, 1}, "pivot 2"},
      {{-1, 0, 0, 1}, "pivot 1"},
      {{1e-300, 1e300, 1e300, 1e-300}, "pivot 2"},
      {{2, 1, 0, 2}, "asymmetric"},
      {{1e10, 0.1, 0.1 + 1e-9, 1e-10}, "asymmetric"},
      {{1, 1 - 0x1p-52, 1 - 0x1p-52, 1}, "is singular"},
      {{1e-12, 0, 0, 1.1e12}, "condition number"},
      {{1e-300, 0, 0, 1e300}, "condition number"},
  };
  for (const auto& bad : cases) {
    Reals batch = {4, 2, 2, 3, 0, 0, 0, 0, 1, 0, 0, 1};
    std::ranges::copy(bad.first, batch.begin() + 4);
    EXPECT_TRUE(refuses([&] { check_units(covariance(bad.first)); }, {"covariance 0 ", bad.second}));
    EXPECT_TRUE(refuses([&] { Inputs::from_covariances(batch, 2); }, {"covariance 1 ", bad.second}));
  }
}

TEST(Covariances, AreJudgedByTheirEigenvaluesAtBothLimits) {
  // Equal correlations 1 - gap give the eigenvalues gap and about D, so the rule's threshold is gap = D² 2^-52.
  const auto correlated = [](double gap) {
    Reals a(32 * 32, 1 - gap);
    for (Index i = 0; i < 32; ++i) a[33 * i] = 1;
    return a;
  };
  EXPECT_TRUE(refuses([&] { covariance(correlated(0x1p-43)); }, {"is singular"}));
  EXPECT_NEAR(covariance_s(correlated(0x1p-41)), (31 * 41 - 5) * std::log(2) / 2, 0.01);

  // Two correlated pairs with the eigenvalues 1 -+ 0.9 and small (1 -+ 0.9): the condition number is 19 / small.
  const auto pairs = [](double small) {
    return Reals{1, 0.9, 0, 0, 0.9, 1, 0, 0, 0, 0, small, 0.9 * small, 0, 0, 0.9 * small, small};
  };
  EXPECT_TRUE(refuses([&] { check_units(covariance(pairs(18.9e-24))); }, {"condition number of 1.005"}));
  EXPECT_NEAR(covariance_s(pairs(19.1e-24)), -std::log(4 * 0.19 * 19.1e-24), 1e-13);
}

using GivenFiles = WithFiles;

TEST_F(GivenFiles, HoldSpectraInRowsOrOneColumn) {
  const Reals values = {1, 2, 3, 4, 5, 6};
  const auto spectra = [&](const std::string& bytes) { return Inputs::read_spectra(file(bytes), {}, monitor); };
  for (const std::string& bytes :
       {text_table(values, 1), text_table(values, 6), npy({6}, bytes_of(values)), npy({6, 1}, bytes_of(values))}) {
    EXPECT_EQ(spectra(bytes).parts().spectra, Inputs::from_spectra(values, 6).parts().spectra);
  }
  const Inputs two = spectra(text_table(values, 3));
  EXPECT_EQ(two.parts().s, Inputs::from_spectra(values, 3).parts().s);
  EXPECT_EQ(two.parts().options[0].first, "spectra");
  EXPECT_EQ(two.parts().source->bytes, 12);
  EXPECT_EQ(spectra(text_table(Reals(1 << 15, 2), 4)).count(), 1 << 13);
  EXPECT_TRUE(refuses([&] { spectra("1 2\n3 0\n"); }, {"sample.dat: spectrum 1 "}));
  EXPECT_TRUE(refuses([&] { spectra("3\n"); }, {"at least 2"}));
  EXPECT_TRUE(refuses([&] { spectra(text_table(Reals(8193, 2), 1)); }, {"limit of 8192"}));
  EXPECT_TRUE(refuses([&] { spectra(gzip(npy({1L << 40, 48}, ""))); }, {"memory"}));
  EXPECT_TRUE(refuses([&] { spectra(npy({1, 2, 3}, bytes_of(values))); }, {"(1, 2, 3)"}));
  EXPECT_TRUE(refuses([&] { spectra(npy({3}, bytes_of(values), {"<c16"})); }, {"complex"}));
}

TEST_F(GivenFiles, HoldCovariancesThatAreSymmetricUpToTheirRounding) {
  const auto s_of = [&](const std::string& bytes) {
    return Inputs::read_covariances(file(bytes), {}, monitor).parts().s;
  };
  const Reals spectrum = linspace(0.1, 2, 48);
  const std::vector<float> single = rotated<float>(spectrum);
  const Reals widened(single.begin(), single.end());
  for (const std::string& bytes :
       {npy({48, 48}, bytes_of(single), {"<f4"}), npy({48, 48}, bytes_of(widened)), text_table(widened, 48, ' ', 6),
        text_table(widened, 48, ' ', 8), text_table(widened, 48)}) {
    EXPECT_NEAR(s_of(bytes)[0], 5.09503074159262, 1e-4);
  }
  EXPECT_NEAR(s_of("2,1.00001\n0.999999,2\n")[0], covariance_s({2, 1.0000045, 1.0000045, 2}), 1e-15);
  EXPECT_EQ(s_of("4,2\n2,3\n")[0], covariance_s({4, 2, 2, 3}));
  EXPECT_EQ(s_of(npy({2, 2, 2}, bytes_of<double>({1, 0, 0, 1, 4, 2, 2, 3}))), (Reals{0, covariance_s({4, 2, 2, 3})}));
  EXPECT_NEAR(s_of(npy({2, 2}, bytes_of<double>({2, 0, 0, 1, 0, -1, 2, 0}), {"<c16"}))[0], -std::log(0.75) / 2, 1e-15);
  EXPECT_TRUE(refuses([&] { s_of("2,1\n0,2\n"); }, {"sample.dat: covariance 0 ", "asymmetric"}));
  EXPECT_TRUE(refuses([&] { s_of("2,1.0001\n1,2\n"); }, {"asymmetric"}));
  EXPECT_TRUE(refuses([&] { s_of(npy({2, 2}, bytes_of<double>({2, 1 + 1e-9, 1, 2}))); }, {"asymmetric"}));
  EXPECT_TRUE(refuses([&] { s_of("1 0\n0 1\n1 0\n0 1\n"); }, {"(4, 2)", "square"}));
  EXPECT_TRUE(refuses([&] { s_of(npy({2, 1, 2}, bytes_of(Reals(4)))); }, {"(2, 1, 2)"}));
  EXPECT_TRUE(refuses([&] { s_of(gzip(npy({9000, 9000}, ""))); }, {"limit of 8192"}));
}

using GivenRotations = WithFiles;

TEST_F(GivenRotations, AreKeptOrPolishedToTheirPolarFactor) {
  constexpr Index kDim = 9;
  const Reals q = sine_basis(kDim);
  Reals values = q;
  // Q times a positive diagonal has Q as its polar factor.
  for (Index i = 0; i < kDim * kDim; ++i) values.push_back(q[i] * (1 + 4e-6 * std::cos(i % kDim)));
  const Rotations rotations = Rotations::read(file(npy({2, 1, kDim, kDim}, bytes_of(values))), monitor);
  EXPECT_TRUE(warned({"sample.dat", "1 of 2", "nearest"}));
  EXPECT_EQ((std::vector{rotations.layers(), rotations.count(), rotations.dim()}), (std::vector<Index>{2, 1, kDim}));
  const auto& kept = std::get<Reals>(rotations.parts().values);
  for (Index i = 0; i < kDim * kDim; ++i) {
    EXPECT_EQ(kept[i], q[i]);
    EXPECT_NEAR(kept[kDim * kDim + i], q[i], 1e-15);
  }

  // (I + H) U, with a small Hermitian H, has the polar factor U = diag(i, 1).
  const Rotations unitary = Rotations::from_values(ComplexValues{{0, 1}, {0, 1e-6}, 1e-6, 1}, 1, 1, 2, monitor);
  EXPECT_TRUE(warned({"unitary"}));
  const Complex expected[] = {{0, 1}, 0, 0, 1};
  for (Index i = 0; i < 4; ++i) EXPECT_LT(abs2(std::get<1>(unitary.parts().values)[i] - expected[i]), 1e-30);
}

TEST_F(GivenRotations, NameABadItemOrShape) {
  const std::pair<double, const char*> cases[] = {
      {NAN, "non-finite"}, {1e-4, "not orthogonal"}, {1e200, "not orthogonal"}};
  for (const auto& bad : cases) {
    const Reals values = {1, 0, 0, 1, 0, 1, 1, 0, 1, bad.first, 0, 1, 1, 0, 0, 1};
    EXPECT_TRUE(refuses([&] { Rotations::from_values(values, 2, 2, 2); }, {"layer 2, rotation 0", bad.second}));
  }
  const Reals identity = {1, 0, 0, 1};
  EXPECT_TRUE(refuses([&] { Rotations::from_values(identity, 1, 2, 2); }, {"4 values"}));
  EXPECT_TRUE(refuses([&] { Rotations::read(file(npy({1, 2, 2}, bytes_of(identity)))); }, {"(1, 2, 2)", "--layers"}));
  EXPECT_TRUE(refuses([&] { Rotations::read(file("1 0\n0 1\n")); }, {"--rotation-file"}));
  EXPECT_TRUE(refuses([&] { Rotations::read(file(gzip(npy({100'001, 1, 2, 2}, "")))); }, {"layers", "100000"}));
}

}  // namespace
}  // namespace haarflow::test
