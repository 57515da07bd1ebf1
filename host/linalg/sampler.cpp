#include "host/linalg/sampler.hpp"

#include "host/core/first_use.hpp"

namespace haarflow::linalg {
namespace {

/// Makes A the Q of its QR factorisation whose R has a positive diagonal.
void orthonormalize(Builder& p, Block a) {
  const Block tau = p.matrix(a.cols, 1);
  const Reals signs = p.reals(a.cols);
  p.add(Qr{a, tau});
  p.add(Signs{a.diagonal(), signs});
  p.add(FormQ{a, tau});
  p.add(ScaleColumns{a, signs});
}

/// Divides the last column of a unitary Q by its determinant.
void make_special(Builder& p, Block q) {
  const Block factors = p.matrix(q.rows, q.cols), phase = p.matrix(1, 1), last = q.part(0, q.cols - 1, q.rows, 1);
  const Block turned = factors.part(0, 0, q.rows, 1);
  const Reals sign = p.reals(1);
  p.add(Copy{factors, q});
  p.add(Eliminate{factors, sign});
  p.add(Determinant{factors.diagonal(), phase, sign, p.reals(1), DeterminantForm::kSignAndLogarithm});
  p.add(Multiply{turned, last, phase.adjoint(), 0});
  p.add(Copy{last, turned});
}

/// Each column (u, v) gets a partner (-conj v, conj u). The QR factorisation keeps such pairs, but only to the
/// condition number of the normals. So it is done again, on the columns that it gave.
Block draw_symplectic(Builder& p, int dim, int columns) {
  const int half = dim / 2, pairs = p.rows();
  const Block both = p.matrix(dim, 2 * pairs), q = p.matrix(dim, columns);
  const Block firsts = {both.offset, dim, pairs, 1, 2 * both.right, 0};
  const Block partners = {both.offset + both.right, dim, pairs, 1, 2 * both.right, 0};
  const Block conjugates = firsts.transposed().adjoint();
  p.read(0, firsts.transposed());
  for (int round = 0; round < 2; ++round) {
    p.add(Copy{partners.part(0, 0, half, pairs), conjugates.part(half, 0, half, pairs), -1});
    p.add(Copy{partners.part(half, 0, half, pairs), conjugates.part(0, 0, half, pairs)});
    orthonormalize(p, both);
  }
  p.add(Copy{q.part(0, 0, dim, pairs), firsts});
  p.add(Copy{q.part(0, pairs, dim, columns - pairs), partners});
  return q;
}

}  // namespace

Sampler::Sampler(Backend& backend, const HaarOptions& options)
    : backend_(backend),
      options_(options),
      type_{true, is_complex(options.group)},
      built_("haar", type_, {}),
      given_(backend),
      status_(backend),
      wide_(backend) {
  const auto dim = static_cast<int>(options.dim), columns = static_cast<int>(options.columns.value_or(dim));
  const Group group = options.group;
  if (!takes_normals() && group != Group::kSpecialUnitary) return;
  built_.add_input({group == Group::kSymplectic ? std::min(columns, dim / 2) : columns, dim});
  if (group == Group::kSymplectic) {
    built_.write(draw_symplectic(built_, dim, columns));
    return;
  }
  const Block q = built_.matrix(dim, columns);
  built_.read(0, q.transposed());
  if (options.columns) orthonormalize(built_, q);
  if (columns == dim && (group == Group::kSpecialOrthogonal || group == Group::kSpecialUnitary))
    make_special(built_, q);
  built_.write(options.columns ? q : q.transposed());
}

void Sampler::draw_with_kernel(RotationRange range, Index count, double* out) {
  const Index size = count * options_.dim * options_.dim;
  if (type_.is_complex) {
    backend_.whitening<Complex>().haar(
        {Group::kUnitary, options_.seed, options_.dim, range, count, {reinterpret_cast<Complex*>(out), size}});
  } else {
    backend_.whitening<double>().haar({options_.group,
                                       options_.seed,
                                       options_.dim,
                                       range,
                                       count,
                                       {out, size},
                                       options_.reflections.value_or(options_.dim)});
  }
}

void Sampler::draw(RotationRange range, Index count, void* out) {
  auto* const wide = options_.float32 ? wide_.take<double>(count * numbers()) : static_cast<double*>(out);
  if (built_.program().size == 0) {
    draw_with_kernel(range, count, wide);
  } else {
    const Index blocks =
        type_.is_complex ? blocks_per_row<Complex>(options_.dim) : blocks_per_row<double>(options_.dim);
    const Index leading = 2 * blocks / type_.parts(), columns = built_.shapes()[1].cols;
    auto* const given = given_.take<double>(count * built_.rows() * 2 * blocks);
    takes_normals() ? backend_.linalg().normals(options_.seed, range, count, built_.rows() * blocks, given)
                    : draw_with_kernel(range, count, given);
    // Normal numbers are finite and of full rank, so no status is read.
    backend_.linalg().run(
        type_, built_.program(),
        {.count = count,
         .arrays = {{given, leading, built_.rows() * leading}, {wide, columns, options_.dim * columns}},
         .status = status_.take<std::int32_t>(count)});
  }
  if (options_.float32) backend_.linalg().narrow(wide, count * numbers(), static_cast<float*>(out));
}

void Sampler::check(Device::Parts& device, const HaarOptions& options, const Monitor& monitor) {
  if (!is_card(device)) return;
  if (!options.columns && !options.float32 && is_for_sweeps(options.group))
    return check_haar_kernels(device, options.group, options.dim, monitor);
  HaarOptions small = {.dim = trial_dim(options.dim), .group = options.group, .float32 = options.float32};
  if (options.group == Group::kSymplectic) small.dim -= small.dim % 2;
  if (options.columns) small.columns = std::min(*options.columns, small.dim);
  const auto trial = [&](Backend& backend) -> std::vector<Reading> {
    Sampler sampler(backend, small);
    const auto read = [&]<class Real>(Real tolerance) -> Reading {
      const Buffer<Real> matrices(backend, trial_count(small.dim) * sampler.numbers());
      sampler.draw({}, trial_count(small.dim), matrices.data());
      return {doubles_of(matrices.read()), tolerance};
    };
    return {small.float32 ? read(1e-6F) : read(1e-9)};
  };
  check_first_use(
      device,
      fmt::format("{} columns of {} rotations of dimension {} in {} precision", small.columns.value_or(small.dim),
                  name_of(small.group), small.dim, small.float32 ? "single" : "double"),
      trial, monitor);
}

}  // namespace haarflow::linalg
