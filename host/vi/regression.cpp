#include "host/vi/regression.hpp"
#include "host/data/inputs.hpp"
#include "host/data/spool.hpp"
#include "host/formats/text_cells.hpp"

namespace haarflow {
namespace {

constexpr Index kMostListed = 12;
constexpr std::size_t kMostNamed = 20;

std::optional<double> number_in(std::string_view label) {
  const std::optional<double> value = parse_number(label, label.find(',') == std::string_view::npos ? '.' : ',');
  return value && is_finite(*value) ? value : std::nullopt;
}

/// Whether the first label means "no" and the second "yes".
bool are_no_and_yes(std::string_view first, std::string_view second) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr auto kPairs =
      std::to_array<Pair>({{"false", "true"}, {"f", "t"}, {"no", "yes"}, {"n", "y"}, {"-", "+"}, {"−", "+"}});
  return std::ranges::count(kPairs, Pair(lower_case(first), lower_case(second))) > 0;
}

/// Centres each column of finite values and divides it by its deviation, with divisor n. Returns the constant columns,
/// which become zeros.
std::vector<Index> standardize(std::span<double> values, Index dim) {
  const auto rows = static_cast<double>(values.size()) / static_cast<double>(dim);
  const auto for_each = [&](const auto& visit) {
    for (Index at = 0; at < std::ssize(values); at += dim) {
      for (Index j = 0; j < dim; ++j) visit(j, values[at + j]);
    }
  };
  // A power of two brings each column near 1, so no square overflows or vanishes. It and the shift by the first value
  // cost no digit that the deviation would show, however large the mean.
  std::vector<double> scale(dim);
  for_each([&](Index j, double x) { scale[j] = std::max(scale[j], std::abs(x)); });
  std::vector<double> first(dim);
  for (Index j = 0; j < dim; ++j) {
    constexpr int kExponents = 1000;
    scale[j] = std::ldexp(1.0, -std::clamp(std::ilogb(scale[j]), -kExponents, kExponents));
    first[j] = values[j] * scale[j];
  }
  std::vector<double> mean(dim);
  for_each([&](Index j, double& x) { mean[j] += x = x * scale[j] - first[j]; });
  for (double& sum : mean) sum /= rows;

  std::vector<double> rest(dim);  // What rounding left of the mean.
  std::vector<double> deviation(dim);
  for_each([&](Index j, double& x) {
    rest[j] += x -= mean[j];
    deviation[j] += x * x;
  });
  std::vector<Index> constant;
  for (Index j = 0; j < dim; ++j) {
    if (deviation[j] == 0) constant.push_back(j);
    rest[j] /= rows;
    deviation[j] = deviation[j] == 0 ? 1 : std::sqrt(deviation[j] / rows - rest[j] * rest[j]);
  }
  for_each([&](Index j, double& x) { x = (x - rest[j]) / deviation[j]; });
  return constant;
}

/// The values that a response takes, in the order in which they are met. Texts that are one number, as 1 and 1.0 are,
/// are one class. Memory does not grow with the rows.
class Classes {
 public:
  /// Counts one row, and returns its class. Past those that a message would list, all classes share one number.
  Index add(std::string_view label) {
    auto found = std::ranges::find(classes_, label, &Class::label);
    std::optional<double> value;
    if (found == classes_.end()) value = number_in(label);
    if (value) found = std::ranges::find(classes_, value, &Class::value);
    const Index index = found - classes_.begin();
    if (found == classes_.end() && index < kMostListed) classes_.push_back({std::string(label), value});
    ++(index < kMostListed ? classes_[index].rows : unlisted_rows_);
    return index;
  }

  /// The class that `wanted` names, or if it is empty, the one that the labels themselves call positive. Throws
  /// InvalidArgument unless there are just two and that settles it; `subject` starts the message.
  Index positive(std::string_view wanted, std::string_view subject) const {
    if (classes_.size() == 1) {
      reject(
          "{} has only the class {}, but ⟨model⟩ logistic needs exactly two; add rows of the other, or check "
          "⟨response⟩",
          subject, list());
    }
    if (classes_.size() > 2) {
      const bool numbers = std::ranges::all_of(classes_, [](const Class& one) { return one.value.has_value(); });
      reject("{} has {}{} classes, but ⟨model⟩ logistic needs exactly two: {}; {}", subject,
             unlisted_rows_ > 0 ? "more than " : "", classes_.size(), list(),
             numbers ? "recode it, check ⟨response⟩, or give ⟨model⟩ linear" : "recode it, or check ⟨response⟩");
    }
    if (wanted.empty()) {
      if (classes_[0].value && classes_[1].value) return classes_[1].value > classes_[0].value ? 1 : 0;
      for (const Index yes : {0, 1}) {
        if (are_no_and_yes(label(1 - yes), label(yes))) return yes;
      }
      reject(
          "{} has the classes {}; give ⟨positive⟩ the one that counts as +1, as it decides the sign of every "
          "coefficient",
          subject, list());
    }
    if (const std::optional<Index> found = find(wanted)) return *found;
    reject("{} has no class {}; give ⟨positive⟩ one of {}", subject, quote(wanted), list());
  }

  const std::string& label(Index index) const { return classes_[index].label; }
  /// Such as "'g' (225 rows)".
  std::string describe(Index index) const {
    const Class& one = classes_[index];
    return fmt::format("{} ({} row{})", quote(one.label), one.rows, one.rows == 1 ? "" : "s");
  }

 private:
  struct Class {
    std::string label;
    std::optional<double> value;
    Index rows = 0;
  };

  std::optional<Index> find(std::string_view wanted) const {
    const std::optional<double> value = number_in(wanted);
    for (const Index i : {0, 1}) {
      // A label that is not UTF-8 can be typed only as the messages show it.
      if (label(i) == wanted || printable(label(i)) == wanted || (value && classes_[i].value == value)) return i;
    }
    const auto alike = [&](Index i) { return lower_case(classes_[i].label) == lower_case(wanted); };
    if (alike(0) != alike(1)) return alike(0) ? 0 : 1;
    return std::nullopt;
  }

  std::string list() const {
    std::string text;
    for (Index i = 0; i < std::ssize(classes_); ++i) text += (i > 0 ? ", " : "") + describe(i);
    return unlisted_rows_ > 0 ? fmt::format("{} and others in {} row(s)", text, unlisted_rows_) : text;
  }

  std::vector<Class> classes_;
  Index unlisted_rows_ = 0;
};

/// Finite rows as they were given.
struct Observations {
  std::vector<double> design = {};       ///< (rows, names.size() + 1); the first column is still to be filled.
  std::vector<double> response = {};     ///< (rows), at least one. For a logistic model, what `classes` gave.
  std::vector<std::string> names = {};   ///< Of the features.
  const Classes* classes = nullptr;      ///< Null for a linear model.
  std::string origin = {};               ///< Starts each message, as in "table.csv: ".
  std::string subject = "the response";  ///< In messages.
};

void warn_of_constant(std::span<const Index> columns, const Observations& data, const Monitor& monitor) {
  if (columns.empty()) return;
  std::vector<std::string> names;
  for (const Index j : columns.first(std::min(columns.size(), kMostNamed))) names.push_back(quote(data.names[j - 1]));
  warn(monitor, "{}the feature{} {}{} {} constant, and kept; the posterior there is the prior, N(0, 1)", data.origin,
       columns.size() > 1 ? "s" : "", fmt::join(names, ", "),
       columns.size() > kMostNamed ? fmt::format(" and {} more", columns.size() - kMostNamed) : "",
       columns.size() > 1 ? "are" : "is");
}

/// All but the response.
Observations copy_features(std::span<const double> features, Index rows, const std::vector<std::string>& names) {
  if (rows == 0) reject("the response is empty; give at least one row");
  const Index count = std::ssize(features) / rows;
  if (count == 0 || count * rows != std::ssize(features)) {
    reject("the features have {} values, but must have one or more for each of the {} rows of the response",
           features.size(), rows);
  }
  if (!names.empty() && std::ssize(names) != count) {
    reject("there are {} names for {} features; give one each, or none", names.size(), count);
  }
  check_dim(count + 1, "the features with the intercept");
  check_fits_in_memory(static_cast<double>(rows) * static_cast<double>(count + 2) * sizeof(double),
                       "a copy of the features", "give fewer rows");
  Observations data = {.design = std::vector<double>(rows * (count + 1)), .response = {}, .names = names};
  for (Index j = std::ssize(names); j < count; ++j) data.names.push_back(std::to_string(j + 1));
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < count; ++j) {
      const double value = data.design[i * (count + 1) + j + 1] = features[i * count + j];
      if (is_finite(value)) continue;
      reject("row {}, feature {}{} (counted from 1) is {}; correct it, or leave the row out", i + 1, j + 1,
             names.empty() ? "" : ", " + quote(names[j]), value);
    }
  }
  return data;
}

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
  std::vector<std::int64_t> kept(features.begin(), features.end());
  for (std::int64_t& column : kept) ++column;
  return joined(
      {{{"data", path}, {"response", response}}, values_of(file, {"standardize", "noise"}), {{"kept_columns", kept}}});
}

/// Standardises the rows, and tells which class is positive and which columns are constant.
Regression::Parts prepare(Observations data, const RegressionOptions& options, const Monitor& monitor) {
  Regression::Parts parts;
  parts.logistic = data.classes != nullptr;
  parts.noise_variance = options.noise_variance;
  parts.rows = std::ssize(data.response);
  parts.dim = std::ssize(data.names) + 1;
  if (parts.logistic) {
    const Index positive = data.classes->positive(options.positive, data.origin + data.subject);
    for (double& y : data.response) y = y == static_cast<double>(positive) ? 1 : -1;
    parts.positive = data.classes->label(positive);
    note(monitor, "the positive class is {}, against {}{}", data.classes->describe(positive),
         data.classes->describe(1 - positive), options.positive.empty() ? "; ⟨positive⟩ chooses" : "");
  } else if (!standardize(data.response, 1).empty()) {
    warn(monitor, "{}{} is constant, so every coefficient has mean 0", data.origin, data.subject);
  }
  for (Index i = 0; i < parts.rows; ++i) data.design[i * parts.dim] = 0;
  const std::vector<Index> constant = standardize(data.design, parts.dim);
  warn_of_constant(std::span(constant).subspan(1), data, monitor);
  for (Index i = 0; i < parts.rows; ++i) data.design[i * parts.dim] = 1;
  parts.design = std::move(data.design);
  parts.response = std::move(data.response);
  parts.names = std::move(data.names);
  parts.names.insert(parts.names.begin(), "intercept");
  return parts;
}

/// Throws InvalidArgument for a bad option.
bool is_logistic(const RegressionOptions& options) {
  if (options.model == "logistic") {
    if (!options.noise_variance) return true;
    reject("a logistic model has no ⟨noise_variance⟩; leave it out, or give ⟨model⟩ linear");
  }
  if (options.model != "linear") {
    reject("⟨model⟩ is {}, but must be linear or logistic", options.model.empty() ? "missing" : quote(options.model));
  }
  if (!options.positive.empty()) {
    reject("⟨positive⟩ names a class, and a linear model has none; leave it out, or give ⟨model⟩ logistic");
  }
  const double variance = options.noise_variance.value_or(1);
  check_value(variance > 0 && is_finite(variance), "⟨noise_variance⟩", variance, "positive and finite");
  return false;
}

}  // namespace

Regression Regression::from_arrays(std::span<const double> features, std::span<const double> response,
                                   const RegressionOptions& options, const std::vector<std::string>& names,
                                   const Monitor& monitor) {
  const bool logistic = is_logistic(options);
  Observations data = copy_features(features, std::ssize(response), names);
  Classes classes;
  if (logistic) data.classes = &classes;
  for (const double y : response) {
    if (!is_finite(y)) {
      reject("row {} (counted from 1) of the response is {}; correct it, or leave the row out",
             data.response.size() + 1, y);
    }
    data.response.push_back(logistic ? static_cast<double>(classes.add(fmt::to_string(y))) : y);
  }
  return Regression(std::make_shared<const Parts>(prepare(std::move(data), options, monitor)));
}

std::int64_t Regression::rows() const { return parts_->rows; }
std::int64_t Regression::dim() const { return parts_->dim; }
std::vector<std::string> Regression::names() const { return parts_->names; }
std::string Regression::positive() const { return parts_->positive; }

Regression Regression::read(const Source& given, const std::string& response, const RegressionOptions& options,
                            const FileOptions& file, const Monitor& monitor) {
  const bool logistic = is_logistic(options);
  if (file.standardize || file.noise != 0) {
    reject("a regression always standardises its features, and takes no noise; leave out ⟨standardize⟩ and ⟨noise⟩");
  }
  if (trim(response).empty()) reject("⟨response⟩ is empty; give a column's name, or its number from 1");
  Classes classes;
  ReadOptions reading = check_file_options(file);
  reading.may_be_one_column = false;
  reading.samples = true;
  reading.response = response;
  if (logistic) reading.classify = [&](std::string_view label) { return static_cast<double>(classes.add(label)); };
  const std::unique_ptr<ArrayReader> reader = open_array(given, monitor, reading);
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
    reject("{}every row has a missing value; fill them in, or give ⟨drop⟩ for a column with many", data.origin);
  }
  Parts parts = prepare(std::move(data), options, monitor);
  parts.source = source;
  parts.record = record_of_reading(source.path, response, file, features);
  return Regression(std::make_shared<const Parts>(std::move(parts)));
}

}  // namespace haarflow
