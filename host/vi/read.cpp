#include <fmt/format.h>

#include <algorithm>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/dataset/spool.hpp"
#include "host/inputs/file_options.hpp"
#include "host/io/columns.hpp"
#include "host/io/text_fields.hpp"
#include "host/vi/regression.hpp"

namespace haarflow {
namespace {

/// The reader's rows end with the response. In the design, the room that it leaves goes to the intercept.
void read_rows(ArrayReader& reader, Observations& data) {
  constexpr Index kPieceValues = 1 << 14;
  const Index dim = reader.layout().row_size();
  Spool<double> values(reader.name());
  std::vector<double> piece(kPieceValues);
  while (const Index count = reader.read(piece)) values.append(std::span(piece).first(count));
  data.design = std::move(values).to_vector();
  data.response.reserve(data.design.size() / dim);
  for (auto row = data.design.begin(); row != data.design.end(); row += dim) {
    data.response.push_back(row[dim - 1]);
    std::shift_right(row, row + dim, 1);
  }
}

RecordFields record_of_reading(const std::string& path, const std::string& response, const FileOptions& file,
                               std::span<const Index> features) {
  RecordFields record = record_of("data", path, file);
  std::erase_if(record, [](const auto& field) { return field.first == "standardize" || field.first == "noise"; });
  record.insert(record.begin() + 1, {"response", response});
  std::vector<std::int64_t> kept(features.begin(), features.end());
  for (std::int64_t& column : kept) ++column;
  record.emplace_back("kept_columns", std::move(kept));
  return record;
}

}  // namespace

Regression Regression::read(const std::filesystem::path& path, const std::string& response,
                            const RegressionOptions& options, const FileOptions& file, const Monitor& monitor) {
  const bool logistic = is_logistic(options);
  if (file.standardize || file.noise != 0) {
    throw InvalidArgument(
        "a regression always standardises its features, and takes no noise; leave out --standardize and --noise");
  }
  if (trim(response).empty()) throw InvalidArgument("--response is empty; give a column's name, or its number from 1");
  Classes classes;
  ReadOptions reading = check_file_options(file);
  reading.may_be_one_column = false;
  reading.samples = true;
  reading.response = response;
  if (logistic) reading.classify = [&](std::string_view label) { return static_cast<double>(classes.add(label)); };
  const std::unique_ptr<ArrayReader> reader = open_array(path, monitor, reading);
  const ArrayLayout& layout = reader->layout();
  check_dim(layout.row_size(), reader->name() + ", with the intercept");

  const std::span features = std::span(layout.columns).first(layout.columns.size() - 1);
  Observations data = {
      .classes = logistic ? &classes : nullptr,
      .origin = reader->name() + ": ",
      .subject = fmt::format("the response, {},", describe_column(layout.columns.back(), layout.column_names))};
  for (const Index column : features) {
    const bool named = !layout.column_names.empty() && !layout.column_names[column].empty();
    data.names.push_back(named ? layout.column_names[column] : std::to_string(column + 1));
  }
  read_rows(*reader, data);
  const SourceFile source = reader->finish();
  if (data.response.empty()) {
    throw InvalidArgument(data.origin +
                          "every row has a missing value; fill them in, or give --drop for a column with many");
  }
  Parts parts = prepare(std::move(data), options, monitor);
  parts.source = source;
  parts.record = record_of_reading(source.path, response, file, features);
  return Regression(std::make_shared<const Parts>(std::move(parts)));
}

}  // namespace haarflow
