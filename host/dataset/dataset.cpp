#include "host/dataset/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "host/core/limits.hpp"
#include "host/dataset/images.hpp"
#include "host/io/sha256.hpp"

namespace haarflow {
namespace {

constexpr const char* kInMemory = "the data";

template <class T>
std::vector<T> room_for(Index count, const std::string& name) {
  check_fits_in_memory(static_cast<double>(count) * sizeof(T), fmt::format("{}: a copy of its rows", name),
                       "give fewer rows");
  std::vector<T> values;
  values.reserve(count);
  return values;
}

template <class T>
std::shared_ptr<Dataset::Parts> copy_of(std::span<const T> values, Index dim, std::string_view rows) {
  if (values.empty() || std::ssize(values) % dim != 0) {
    refuse_data(kInMemory, fmt::format("{} values do not make one or more whole {}", values.size(), rows));
  }
  std::vector<T> copy = room_for<T>(std::ssize(values), kInMemory);
  copy.assign(values.begin(), values.end());
  Dataset::Parts empty;
  empty.name = kInMemory;
  return empty.with_values(std::move(copy), dim);
}

void check_choice(std::span<const Index> chosen, Index count, std::string_view what, const std::string& name) {
  if (chosen.empty()) refuse_data(name, fmt::format("no {} is left", what));
  const auto [lowest, highest] = std::ranges::minmax(chosen);
  if (lowest < 0 || highest >= count) {
    refuse_data(name, fmt::format("has no {} {}", what, (lowest < 0 ? lowest : highest) + 1));
  }
}

}  // namespace

Dataset Dataset::from_table(std::span<const double> values, std::int64_t dim) {
  check_dim(dim, kInMemory);
  const auto other = std::ranges::find_if(values, [](double value) { return !is_finite(value); });
  if (other != values.end()) {
    const Index place = other - values.begin();
    refuse_data(kInMemory, fmt::format("row {}, column {} (counted from 1) is {}; correct it, or remove the row",
                                       place / dim + 1, place % dim + 1, std::isnan(*other) ? "NaN" : "infinite"));
  }
  const auto parts = copy_of(values, dim, fmt::format("rows of {}", dim));
  parts->columns = {.places = std::vector<Index>(dim), .width = dim};
  std::iota(parts->columns.places.begin(), parts->columns.places.end(), 0);
  return Dataset(parts);
}

Dataset Dataset::from_images(std::span<const std::uint8_t> pixels) {
  return Dataset(copy_of(pixels, kImageDim, "images of 28 x 28"));
}

Dataset Dataset::from_images(std::span<const float> pixels) {
  for (Index i = 0; i < std::ssize(pixels); ++i) to_pixel(pixels[i], i, kInMemory);
  return Dataset(copy_of(pixels, kImageDim, "images of 28 x 28"));
}

std::int64_t Dataset::count() const { return parts_->count; }
std::int64_t Dataset::dim() const { return parts_->dim; }
bool Dataset::is_images() const { return parts_->is_images(); }

void Dataset::Parts::copy_rows(Index first, std::span<double> out) const {
  const auto copy = [&]<class T>(const std::vector<T>& all) {
    std::ranges::transform(std::span(all).subspan(first * dim, out.size()), out.begin(),
                           [](T value) -> double { return std::is_integral_v<T> ? value / 255.0 : value; });
  };
  std::visit(copy, values);
}

std::shared_ptr<Dataset::Parts> Dataset::Parts::with_values(Values other, Index row_size) const {
  const Index size = std::visit([](const auto& all) { return std::ssize(all); }, other);
  return std::make_shared<Parts>(Parts{name, size / row_size, row_size, std::move(other), transposed,
                                       asked_to_transpose, columns, missing_rows, source, options});
}

Dataset select_rows(const Dataset& data, std::span<const Index> rows) {
  const Dataset::Parts& parts = data.parts();
  check_choice(rows, parts.count, "row", parts.name);
  const auto gather = [&]<class T>(const std::vector<T>& all) -> Dataset::Parts::Values {
    std::vector<T> chosen = room_for<T>(std::ssize(rows) * parts.dim, parts.name);
    for (const Index row : rows) {
      chosen.insert(chosen.end(), all.begin() + row * parts.dim, all.begin() + (row + 1) * parts.dim);
    }
    return chosen;
  };
  const auto result = parts.with_values(std::visit(gather, parts.values), parts.dim);
  result->missing_rows.clear();
  return Dataset(result);
}

Dataset select_columns(const Dataset& table, std::span<const Index> columns) {
  const Dataset::Parts& parts = table.parts();
  if (parts.is_images()) refuse_data(parts.name, "holds images, which have no columns to choose");
  check_choice(columns, parts.dim, "column", parts.name);
  const auto& all = std::get<std::vector<double>>(parts.values);
  std::vector<double> chosen = room_for<double>(parts.count * std::ssize(columns), parts.name);
  for (Index row = 0; row < parts.count; ++row) {
    for (const Index column : columns) chosen.push_back(all[row * parts.dim + column]);
  }
  const auto result = parts.with_values(std::move(chosen), std::ssize(columns));
  result->columns.places.clear();
  for (const Index column : columns) result->columns.places.push_back(parts.columns.places[column]);
  return Dataset(result);
}

std::string fingerprint(const Dataset& data) {
  const Dataset::Parts& parts = data.parts();
  Sha256 digest;
  const auto add = [&]<class T>(const std::vector<T>& values) {
    const std::array<Index, 3> shape = {parts.count, parts.dim, sizeof(T)};
    digest.add(std::as_bytes(std::span(shape)));
    digest.add(std::as_bytes(std::span(values)));
  };
  std::visit(add, parts.values);
  return digest.finish();
}

}  // namespace haarflow
