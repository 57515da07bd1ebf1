#include "host/data/dataset.hpp"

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
    reject("{}: {} values do not make one or more whole {}", kInMemory, values.size(), rows);
  }
  std::vector<T> copy = room_for<T>(std::ssize(values), kInMemory);
  copy.assign(values.begin(), values.end());
  Dataset::Parts empty;
  empty.name = kInMemory;
  return empty.with_values(std::move(copy), dim);
}

void check_choice(std::span<const Index> chosen, Index count, std::string_view what, const std::string& name) {
  if (chosen.empty()) reject("{}: no {} is left", name, what);
  const auto [lowest, highest] = std::ranges::minmax(chosen);
  if (lowest < 0 || highest >= count) reject("{}: has no {} {}", name, what, (lowest < 0 ? lowest : highest) + 1);
}

/// Without what writing it to CSV may have added: doubled quotes, and an apostrophe that disarms a formula.
std::string bare(std::string name) {
  std::erase(name, '"');
  if (name.starts_with('\'') && name.find_first_of("=+-@") == 1) name.erase(0, 1);
  return name;
}

std::vector<std::string> held_names(const Columns& columns) {
  std::vector<std::string> names;
  names.reserve(columns.places.size());
  for (const Index place : columns.places) names.push_back(bare(columns.names[place]));
  return names;
}

std::vector<Index> match_by_name(const Columns& held, const Columns& fitted, const std::string& name) {
  const std::vector<std::string> names = held_names(held);
  const std::vector<std::string> wanted = held_names(fitted);
  if (names == wanted) return indices_below(std::ssize(held.places));
  std::vector<Index> found;
  for (const std::string& column : wanted) {
    const Index count = std::ranges::count(names, column);
    if (count == 0 && std::ranges::count(held.names, column) > 0) {
      reject(
          "{}: the model needs the column {}, which is left out; it must hold numbers, and ⟨columns⟩ and ⟨drop⟩ must "
          "keep it",
          name, quote(column));
    }
    if (count == 0) {
      reject(
          "{}: has no column {}, which the model needs; it has {}. Rename the column, or give ⟨no_header⟩ to take the "
          "columns by their places",
          name, quote(column), list_columns(held.places, held.names));
    }
    if (count > 1 || std::ranges::count(wanted, column) > 1) {
      reject("{}: the name {} does not tell one column here and in the model's data; give the file that data's header",
             name, quote(column));
    }
    found.push_back(std::ranges::find(names, column) - names.begin());
  }
  return found;
}

/// Whether there are no names, or only pandas' 0, 1, 2, ..., and the other table uses none of them.
bool only_counts(const std::vector<std::string>& names, const std::vector<std::string>& others) {
  for (std::size_t j = 0; j < names.size(); ++j) {
    if (names[j] != std::to_string(j) || std::ranges::count(others, names[j]) > 0) return false;
  }
  return true;
}

std::vector<Index> match_by_place(const Columns& held, const Columns& fitted, const std::string& name) {
  std::vector<Index> found;
  for (const Index place : fitted.places) {
    const auto column = std::ranges::find(held.places, place);
    if (column == held.places.end()) {
      reject("{}: the model needs {}, which is left out; it must hold numbers, and ⟨columns⟩ and ⟨drop⟩ must keep it",
             name, describe_column(place, held.names));
    }
    found.push_back(column - held.places.begin());
  }
  return found;
}

/// The label's place among the levels, or -1. In a column of numbers, one that is none of them is that place itself, as
/// sample_flow() gives it; and in an array without names it always is.
double code_of(const std::string& label, const std::vector<std::string>& levels, bool is_number, bool has_names) {
  const std::optional<double> number = parse_number(label, '.');
  const bool is_code = is_number && number && *number >= 0 && *number < static_cast<double>(levels.size()) &&
                       *number == std::round(*number);
  if (is_code && !has_names) return *number;
  auto found = std::ranges::find(levels, label);
  const auto is_alike = [&](const std::string& level) {
    return (number && number == parse_number(level, '.')) || bare(label) == bare(valid_utf8(level));
  };
  if (found == levels.end()) found = std::ranges::find_if(levels, is_alike);
  if (found != levels.end()) return static_cast<double>(found - levels.begin());
  return is_code && std::ranges::none_of(levels, is_whole_number) ? *number : -1;
}

/// `table` has the columns of `fitted`, in their order.
Dataset recoded(const Dataset& table, const Columns& fitted) {
  std::shared_ptr<Dataset::Parts> result;
  const Columns& held = table.parts().columns;
  for (Index j = 0; j < table.dim(); ++j) {
    const Index place = held.places[j];
    if (!fitted.is_text(fitted.places[j])) {
      if (held.is_text(place))
        reject("{}: {} holds text, but the model needs numbers", table.parts().name,
               describe_column(place, held.names));
      continue;
    }
    const std::vector<std::string>& levels = fitted.levels.at(fitted.places[j]);
    const std::vector<std::string>* labels = held.levels.contains(place) ? &held.levels.at(place) : nullptr;
    if (labels != nullptr && *labels == levels) continue;
    if (!result) result = std::make_shared<Dataset::Parts>(table.parts());
    std::map<double, double> codes;
    for (Index row = 0; row < table.count(); ++row) {
      double& value = std::get<std::vector<double>>(result->values)[row * table.dim() + j];
      const auto [entry, is_new] = codes.try_emplace(value, -1);
      if (is_new && labels == nullptr)
        entry->second = code_of(fmt::to_string(value), levels, true, !held.names.empty());
      if (is_new && labels != nullptr && value >= 0)
        entry->second = code_of((*labels)[static_cast<Index>(value)], levels, false, !held.names.empty());
      value = entry->second;
    }
    result->columns.levels[place] = levels;
  }
  return result ? Dataset(result) : table;
}

Dataset as_images(const Dataset::Parts& table) {
  if (table.dim != kImageDim) {
    reject(
        "{}: is a table of {} columns, but the flow was fitted to images; give images of 28 x 28, or rows of their 784 "
        "pixels",
        table.name, table.dim);
  }
  const auto& values = std::get<std::vector<double>>(table.values);
  check_fits_in_memory(static_cast<double>(values.size()) * sizeof(float), fmt::format("{}: its images", table.name),
                       "give a file with fewer rows");
  std::vector<float> pixels(values.size());
  for (Index i = 0; i < std::ssize(values); ++i) pixels[i] = to_pixel(values[i], i, table.name);
  const auto images = table.with_values(std::move(pixels), kImageDim);
  images->columns = {};
  return Dataset(images);
}

}  // namespace

Dataset Dataset::from_table(std::span<const double> values, std::int64_t dim) {
  if (dim != 1) check_dim(dim, kInMemory);
  const auto other = std::ranges::find_if(values, [](double value) { return !is_finite(value); });
  if (other != values.end()) {
    const Index place = other - values.begin();
    reject("{}: row {}, column {} (counted from 1) is {}; correct it, or remove the row", kInMemory, place / dim + 1,
           place % dim + 1, std::isnan(*other) ? "NaN" : "infinite");
  }
  const auto parts = copy_of(values, dim, fmt::format("rows of {}", dim));
  parts->columns = {.places = indices_below(dim), .width = dim};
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
  if (parts.is_images()) reject("{}: holds images, which have no columns to choose", parts.name);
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

void transpose_images(Dataset::Parts& images) {
  const auto transpose = []<class T>(std::vector<T>& pixels) {
    std::array<T, kImageDim> stored;
    for (auto image = pixels.begin(); image != pixels.end(); image += kImageDim) {
      std::copy_n(image, kImageDim, stored.begin());
      for (Index i = 0; i < kImageSide; ++i) {
        for (Index j = 0; j < kImageSide; ++j) image[i * kImageSide + j] = stored[j * kImageSide + i];
      }
    }
  };
  std::visit(transpose, images.values);
  images.transposed = !images.transposed;
}

Dataset numbers_of(const Dataset& data, const Monitor& monitor) {
  const Columns& columns = data.parts().columns;
  std::vector<Index> kept, others;
  for (Index j = 0; j < std::ssize(columns.places); ++j)
    columns.is_text(columns.places[j]) ? others.push_back(columns.places[j]) : kept.push_back(j);
  if (!others.empty())
    warn(monitor, "{}: left out the text of {}", data.parts().name, list_columns(others, columns.names));
  check_dim(data.dim() - std::ssize(others), data.parts().name);
  if (columns.levels.empty()) return data;
  const auto numbers = std::make_shared<Dataset::Parts>(select_columns(data, kept).parts());
  numbers->columns.levels.clear();
  return Dataset(numbers);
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

float to_pixel(double value, Index place, std::string_view name) {
  if (std::abs(value) <= std::numeric_limits<float>::max()) return static_cast<float>(value);
  const Index pixel = place % kImageDim;
  reject("{}: row {}, column {} (counted from 1; pixel {}, {} of that image) is {}; correct it, or remove the image",
         name, place / kImageDim + 1, pixel + 1, pixel / kImageSide + 1, pixel % kImageSide + 1,
         std::isnan(value) ? "NaN" : fmt::format("{}, beyond single precision", value));
}

std::vector<Index> match_columns(const Columns& held, const Columns& fitted, const std::string& name) {
  const bool both_named = !only_counts(held.names, fitted.names) && !only_counts(fitted.names, held.names);
  if (both_named && held.names != fitted.names) return match_by_name(held, fitted, name);
  if (held.width == fitted.width) return match_by_place(held, fitted, name);
  if (held.places.size() == fitted.places.size()) return indices_below(std::ssize(held.places));
  reject(
      "{}: has {} column(s), {} of them read, but the model was fitted to {} of a file with {}: {}; give a file as "
      "wide as that one, or with just those columns",
      name, held.width, held.places.size(), fitted.places.size(), fitted.width,
      list_columns(fitted.places, fitted.names));
}

Dataset conform(const Dataset& data, const Columns& columns) {
  const Dataset::Parts& parts = data.parts();
  if (columns.places.empty()) return parts.is_images() ? data : as_images(parts);
  if (parts.is_images()) {
    reject("{}: holds images, but the flow was fitted to a table of {} columns; give such a table", parts.name,
           columns.places.size());
  }
  const std::vector<Index> found = match_columns(parts.columns, columns, parts.name);
  return recoded(found == indices_below(std::ssize(parts.columns.places)) ? data : select_columns(data, found),
                 columns);
}

}  // namespace haarflow
