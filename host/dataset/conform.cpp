#include "host/dataset/conform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "host/core/limits.hpp"
#include "host/dataset/images.hpp"
#include "host/io/columns.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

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

std::vector<Index> all_of(const Columns& held) {
  std::vector<Index> all(held.places.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<Index> match_by_name(const Columns& held, const Columns& fitted, const std::string& name) {
  const std::vector<std::string> names = held_names(held);
  const std::vector<std::string> wanted = held_names(fitted);
  if (names == wanted) return all_of(held);
  std::vector<Index> found;
  for (const std::string& column : wanted) {
    const Index count = std::ranges::count(names, column);
    if (count == 0 && std::ranges::count(held.names, column) > 0) {
      refuse_data(name, fmt::format("the flow needs the column {}, which is left out; it must hold numbers, and "
                                    "--columns and --drop must keep it",
                                    quote(column)));
    }
    if (count == 0) {
      refuse_data(name, fmt::format("has no column {}, which the flow needs; it has {}. Rename the column, or give "
                                    "--no-header to take the columns by their places",
                                    quote(column), list_columns(held.places, held.names)));
    }
    if (count > 1 || std::ranges::count(wanted, column) > 1) {
      refuse_data(name, fmt::format("the name {} does not tell one column here and in the flow's data; give the file "
                                    "that data's header",
                                    quote(column)));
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
      refuse_data(name, fmt::format("the flow needs {}, which is left out; it must hold numbers, and --columns and "
                                    "--drop must keep it",
                                    describe_column(place, held.names)));
    }
    found.push_back(column - held.places.begin());
  }
  return found;
}

Dataset as_images(const Dataset::Parts& table) {
  if (table.dim != kImageDim) {
    refuse_data(table.name, fmt::format("is a table of {} columns, but the flow was fitted to images; give images of "
                                        "28 x 28, or rows of their 784 pixels",
                                        table.dim));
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

std::vector<Index> match_columns(const Columns& held, const Columns& fitted, const std::string& name) {
  const bool both_named = !only_counts(held.names, fitted.names) && !only_counts(fitted.names, held.names);
  if (both_named && held.names != fitted.names) return match_by_name(held, fitted, name);
  if (held.width == fitted.width) return match_by_place(held, fitted, name);
  if (held.places.size() == fitted.places.size()) return all_of(held);
  refuse_data(name,
              fmt::format("has {} column(s), {} of them read, but the flow was fitted to {} of a file with {}: {}; "
                          "give a file as wide as that one, or with just those columns",
                          held.width, held.places.size(), fitted.places.size(), fitted.width,
                          list_columns(fitted.places, fitted.names)));
}

Dataset conform(const Dataset& data, const Columns& columns) {
  const Dataset::Parts& parts = data.parts();
  if (columns.places.empty()) return parts.is_images() ? data : as_images(parts);
  if (parts.is_images()) {
    refuse_data(parts.name,
                fmt::format("holds images, but the flow was fitted to a table of {} columns; give such a table",
                            columns.places.size()));
  }
  const std::vector<Index> found = match_columns(parts.columns, columns, parts.name);
  return found == all_of(parts.columns) ? data : select_columns(data, found);
}

}  // namespace haarflow
