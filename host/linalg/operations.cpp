// The public batched operations. Each names its arrays, and runs its program.
#include "host/linalg/call.hpp"
#include "host/linalg/programs.hpp"

namespace haarflow {
namespace {

using linalg::Call;

static_assert(kStatusGood == linalg::kGood && kStatusNonFinite == linalg::kNotFinite &&
              kStatusNotHermitian == linalg::kNotHermitian && kStatusNotTriangular == linalg::kNotTriangular &&
              kStatusSingular == linalg::kSingular && kStatusNotConverged == linalg::kNotConverged &&
              kStatusIndefinite == linalg::kIndefinite && kStatusOverflow == linalg::kOverflow);

/// It lies among the singular values of the trial matrices.
constexpr double kTrialParameter = 1.25;

template <class... Parameters>
linalg::Recipe with(void (*recipe)(linalg::Builder&, Parameters...), std::type_identity_t<Parameters>... parameters) {
  return [=](linalg::Builder& p) { recipe(p, parameters...); };
}

linalg::Recipe power_of(double power) { return with(linalg::hermitian_function, MatrixFunction::kPower, power, false); }
linalg::Recipe sign_and_logarithm() { return with(linalg::determinant, linalg::DeterminantForm::kSignAndLogarithm); }

template <class T>
void step_of_vi(Device& device, std::string_view function, void (*recipe)(linalg::Builder&, double),
                const MatrixBatch<T>& c, double parameter, const Results<T>& results, const BatchOptions& options,
                const Monitor& monitor) {
  Call(device, function, "c", c, options)
      .output("results", results)
      .run(monitor, with(recipe, parameter), with(recipe, kTrialParameter));
}

}  // namespace

std::string describe_status(std::int32_t status) {
  if (status > 0) return fmt::format("is not positive definite: pivot {} is not positive", status);
  if (status == kStatusGood) return "is good";
  if (status == kStatusNonFinite) return "is not finite: it holds NaN or an infinity";
  if (status == kStatusNotHermitian) return "is not Hermitian (symmetric): its triangles differ beyond the tolerance";
  if (status == kStatusNotTriangular) return "is not lower triangular: set the entries above its diagonal to zero";
  if (status == kStatusSingular) return "is singular";
  if (status == kStatusNotConverged) return "has not converged; please report this matrix";
  if (status == kStatusIndefinite) return "is not positive semidefinite: it has a negative eigenvalue";
  if (status == kStatusOverflow) return "has a result that is too large for its type";
  return fmt::format("has the unknown status {}", status);
}

template <Scalar T>
void solve(Device& device, MatrixBatch<T> a, SecondInput<T> b, Output<T> x, const BatchOptions& options,
           const Monitor& monitor) {
  Call(device, "solve", "a", a, options).input("b", b).output("x", x).run(monitor, linalg::solve);
}

template <Scalar T>
void inv(Device& device, MatrixBatch<T> a, Output<T> inverses, const BatchOptions& options, const Monitor& monitor) {
  Call(device, "inv", "a", a, options).output("inverses", inverses).run(monitor, linalg::inv);
}

template <Scalar T>
void det(Device& device, MatrixBatch<T> a, Output<T> values, const BatchOptions& options, const Monitor& monitor) {
  Call(device, "det", "a", a, options)
      .output("values", values)
      .run(monitor, with(linalg::determinant, linalg::DeterminantForm::kValue), sign_and_logarithm());
}

template <Scalar T>
void slogdet(Device& device, MatrixBatch<T> a, Output<T> signs, RealOutput<T> logarithms, const BatchOptions& options,
             const Monitor& monitor) {
  Call(device, "slogdet", "a", a, options)
      .output("signs", signs)
      .output("logarithms", logarithms)
      .run(monitor, sign_and_logarithm());
}

template <Scalar T>
void solve_triangular(Device& device, MatrixBatch<T> a, SecondInput<T> b, TriangularForm form, Output<T> x,
                      const BatchOptions& options, const Monitor& monitor) {
  Call(device, "solve_triangular", "a", a, options)
      .input("b", b)
      .output("x", x)
      .run(monitor, with(linalg::solve_triangular, form));
}

template <Scalar T>
void cho_solve(Device& device, MatrixBatch<T> a, SecondInput<T> b, Output<T> x, const BatchOptions& options,
               const Monitor& monitor) {
  Call(device, "cho_solve", "a", a, options).input("b", b).output("x", x).run(monitor, linalg::cho_solve);
}

template <Scalar T>
void qr(Device& device, MatrixBatch<T> a, QrMode mode, Output<T> q, Output<T> r, const BatchOptions& options,
        const Monitor& monitor) {
  Call(device, "qr", "a", a, options).output("r", r).output("q", q).run(monitor, with(linalg::qr, mode));
}

template <Scalar T>
void svd(Device& device, MatrixBatch<T> a, SvdMode mode, Output<T> u, RealOutput<T> s, Output<T> vh,
         const BatchOptions& options, const Monitor& monitor) {
  Call(device, "svd", "a", a, options)
      .output("u", u)
      .output("s", s)
      .output("vh", vh)
      .run(monitor, with(linalg::svd, mode), linalg::pinv);
}

template <Scalar T>
void svdvals(Device& device, MatrixBatch<T> a, RealOutput<T> s, const BatchOptions& options, const Monitor& monitor) {
  Call(device, "svdvals", "a", a, options).output("s", s).run(monitor, linalg::svdvals);
}

template <Scalar T>
void pinv(Device& device, MatrixBatch<T> a, Output<T> inverses, const BatchOptions& options, const Monitor& monitor) {
  Call(device, "pinv", "a", a, options).output("inverses", inverses).run(monitor, linalg::pinv);
}

template <Scalar T>
void lstsq(Device& device, MatrixBatch<T> a, SecondInput<T> b, std::type_identity_t<LeastSquares<T>> results,
           const BatchOptions& options, const Monitor& monitor) {
  Call(device, "lstsq", "a", a, options)
      .input("b", b)
      .output("x", results.x)
      .output("residuals", results.residuals)
      .output("rank", results.rank)
      .output("s", results.s)
      .run(monitor, linalg::lstsq);
}

template <Scalar T>
void polar(Device& device, MatrixBatch<T> a, PolarSide side, Output<T> u, Output<T> p, const BatchOptions& options,
           const Monitor& monitor) {
  Call(device, "polar", "a", a, options).output("u", u).output("p", p).run(monitor, with(linalg::polar, side));
}

template <Scalar T>
void eigh(Device& device, MatrixBatch<T> a, RealOutput<T> values, Output<T> vectors, const BatchOptions& options,
          const Monitor& monitor) {
  Call(device, "eigh", "a", a, options)
      .output("values", values)
      .output("vectors", vectors)
      .run(monitor, with(linalg::eigh, true), power_of(0.5));
}

template <Scalar T>
void eigenvalues(Device& device, MatrixBatch<T> a, RealOutput<T> values, const BatchOptions& options,
                 const Monitor& monitor) {
  Call(device, "eigenvalues", "a", a, options).output("values", values).run(monitor, with(linalg::eigh, false));
}

template <Scalar T>
void powm(Device& device, MatrixBatch<T> a, double power, Output<T> results, const BatchOptions& options,
          const Monitor& monitor) {
  Call(device, "powm", "a", a, options).output("results", results).run(monitor, power_of(power), power_of(0.5));
}

template <Scalar T>
void logm(Device& device, MatrixBatch<T> a, Output<T> results, const BatchOptions& options, const Monitor& monitor) {
  Call(device, "logm", "a", a, options)
      .output("results", results)
      .run(monitor, with(linalg::hermitian_function, MatrixFunction::kLogarithm, 0, false));
}

template <Scalar T>
void expm(Device& device, MatrixBatch<T> a, Output<T> results, const BatchOptions& options, const Monitor& monitor) {
  Call(device, "expm", "a", a, options)
      .output("results", results)
      .run(monitor, with(linalg::hermitian_function, MatrixFunction::kExponential, 0, false));
}

template <Scalar T>
void sqrtm(Device& device, MatrixBatch<T> a, Output<T> results, const BatchOptions& options, const Monitor& monitor) {
  Call(device, "sqrtm", "a", a, options).output("results", results).run(monitor, power_of(0.5));
}

template <Scalar T>
void invsqrtm(Device& device, MatrixBatch<T> a, Output<T> results, const BatchOptions& options,
              const Monitor& monitor) {
  Call(device, "invsqrtm", "a", a, options).output("results", results).run(monitor, power_of(-0.5));
}

template <Scalar T>
void function_with_eigh(Device& device, MatrixBatch<T> a, MatrixFunction function, double power, Output<T> results,
                        RealOutput<T> values, Output<T> vectors, const BatchOptions& options, const Monitor& monitor) {
  const char* name = function == MatrixFunction::kLogarithm     ? "logm"
                     : function == MatrixFunction::kExponential ? "expm"
                     : power == 0.5                             ? "sqrtm"
                     : power == -0.5                            ? "invsqrtm"
                                                                : "powm";
  Call(device, name, "a", a, options)
      .output("results", results)
      .output("values", values)
      .output("vectors", vectors)
      .run(monitor, with(linalg::hermitian_function, function, power, true),
           with(linalg::hermitian_function, function, 0.5, false));
}

template <Scalar T>
void cholesky(Device& device, MatrixBatch<T> a, Output<T> factors, const BatchOptions& options,
              const Monitor& monitor) {
  Call(device, "cholesky", "a", a, options).output("factors", factors).run(monitor, linalg::cholesky);
}

template <Scalar T>
void logdet(Device& device, MatrixBatch<T> a, RealOutput<T> values, const BatchOptions& options,
            const Monitor& monitor) {
  Call(device, "logdet", "a", a, options).output("values", values).run(monitor, linalg::logdet);
}

template <Scalar T>
void schur_complement(Device& device, MatrixBatch<T> a, Output<T> complements, const BatchOptions& options,
                      const Monitor& monitor) {
  Call(device, "schur_complement", "a", a, options)
      .output("complements", complements)
      .run(monitor, linalg::schur_complement);
}

template <Scalar T>
void whiten(Device& device, MatrixBatch<T> a, Output<T> covariances, Output<T> couplings, const BatchOptions& options,
            const Monitor& monitor) {
  Call(device, "whiten", "a", a, options)
      .output("covariances", covariances)
      .output("couplings", couplings)
      .run(monitor, linalg::whiten);
}

template <Scalar T>
void non_standardness(Device& device, MatrixBatch<T> a, RealOutput<T> values, const BatchOptions& options,
                      const Monitor& monitor) {
  Call(device, "non_standardness", "a", a, options).output("values", values).run(monitor, linalg::non_standardness);
}

void clamp_singular_values(Device& device, MatrixBatch<double> c, double floor, Output<double> results,
                           const BatchOptions& options, const Monitor& monitor) {
  step_of_vi(device, "clamp_singular_values", linalg::clamp_singular_values, c, floor, results, options, monitor);
}

void clamp_singular_values(Device& device, MatrixBatch<float> c, double floor, Output<float> results,
                           const BatchOptions& options, const Monitor& monitor) {
  step_of_vi(device, "clamp_singular_values", linalg::clamp_singular_values, c, floor, results, options, monitor);
}

void entropy_prox(Device& device, MatrixBatch<double> c, double gamma, Output<double> results,
                  const BatchOptions& options, const Monitor& monitor) {
  step_of_vi(device, "entropy_prox", linalg::entropy_prox, c, gamma, results, options, monitor);
}

void entropy_prox(Device& device, MatrixBatch<float> c, double gamma, Output<float> results,
                  const BatchOptions& options, const Monitor& monitor) {
  step_of_vi(device, "entropy_prox", linalg::entropy_prox, c, gamma, results, options, monitor);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define HAARFLOW_INSTANTIATE_BATCHED(T)                           \
  template decltype(solve<T>) solve<T>;                           \
  template decltype(inv<T>) inv<T>;                               \
  template decltype(det<T>) det<T>;                               \
  template decltype(slogdet<T>) slogdet<T>;                       \
  template decltype(solve_triangular<T>) solve_triangular<T>;     \
  template decltype(cho_solve<T>) cho_solve<T>;                   \
  template decltype(qr<T>) qr<T>;                                 \
  template decltype(svd<T>) svd<T>;                               \
  template decltype(svdvals<T>) svdvals<T>;                       \
  template decltype(pinv<T>) pinv<T>;                             \
  template decltype(lstsq<T>) lstsq<T>;                           \
  template decltype(polar<T>) polar<T>;                           \
  template decltype(eigh<T>) eigh<T>;                             \
  template decltype(eigenvalues<T>) eigenvalues<T>;               \
  template decltype(powm<T>) powm<T>;                             \
  template decltype(function_with_eigh<T>) function_with_eigh<T>; \
  template decltype(logm<T>) logm<T>;                             \
  template decltype(expm<T>) expm<T>;                             \
  template decltype(sqrtm<T>) sqrtm<T>;                           \
  template decltype(invsqrtm<T>) invsqrtm<T>;                     \
  template decltype(cholesky<T>) cholesky<T>;                     \
  template decltype(logdet<T>) logdet<T>;                         \
  template decltype(schur_complement<T>) schur_complement<T>;     \
  template decltype(whiten<T>) whiten<T>;                         \
  template decltype(non_standardness<T>) non_standardness<T>;
// NOLINTEND(bugprone-macro-parentheses)
HAARFLOW_INSTANTIATE_BATCHED(float)
HAARFLOW_INSTANTIATE_BATCHED(double)
HAARFLOW_INSTANTIATE_BATCHED(std::complex<float>)
HAARFLOW_INSTANTIATE_BATCHED(std::complex<double>)

}  // namespace haarflow
