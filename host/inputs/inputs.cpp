// Inputs from values in memory, and the accessors.
#include <fmt/format.h>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/inputs/copy_values.hpp"
#include "host/inputs/given.hpp"

namespace haarflow {
namespace {

void check_whole_items(Index values, Index item_size, std::string_view kinds) {
  if (values == 0 || values % item_size != 0) {
    throw InvalidArgument(
        fmt::format("there are {} values, which is not one or more {} of {} values each", values, kinds, item_size));
  }
}

template <class Value>
Inputs covariances_in_memory(std::span<const Value> values, Index dim) {
  check_dim(dim, "the covariances");
  check_whole_items(std::ssize(values), dim * dim, "covariances");
  return Inputs(std::make_shared<Inputs::Parts>(
      given_covariances(copy_values(values, "the covariances"), dim, /*rounding=*/0, "", {}, {})));
}

}  // namespace

Inputs Inputs::from_spectra(std::span<const double> values, std::int64_t dim) {
  check_dim(dim, "the spectra");
  check_whole_items(std::ssize(values), dim, "spectra");
  return Inputs(std::make_shared<Parts>(given_spectra(copy_values(values, "the spectra"), dim, "")));
}

Inputs Inputs::from_covariances(std::span<const double> values, std::int64_t dim) {
  return covariances_in_memory(values, dim);
}

Inputs Inputs::from_covariances(std::span<const std::complex<double>> values, std::int64_t dim) {
  return covariances_in_memory(values, dim);
}

std::int64_t Inputs::count() const { return parts_->count; }
std::int64_t Inputs::dim() const { return parts_->dim; }
bool Inputs::is_complex() const { return std::holds_alternative<std::vector<Complex>>(parts_->factors); }

std::string Inputs::label(std::int64_t input) const {
  check_range(input, 0, count() - 1, "the input's index");
  return parts_->labels[input];
}

}  // namespace haarflow
