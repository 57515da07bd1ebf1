#include "host/vi/regression.hpp"
#include "host/data/inputs.hpp"
#include "host/data/spool.hpp"

namespace haarflow {
namespace {

constexpr Index kMostListed = 12;
constexpr std::size_t kMostNamed = 20;

/// Whether the first label means "no" and the second "yes".
bool are_no_and_yes(std::string_view first, std::string_view second) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr auto kPairs =
      std::to_array<Pair>({{"false", "true"}, {"f", "t"}, {"no", "yes"}, {"n", "y"}, {"-", "+"}, {"−", "+"}});
  return std::ranges::count(kPairs, Pair(lower_case(first), lower_case(second))) > 0;
}

/// Centres each column of finite values and divides it by its deviation, with divisor n. A constant column has
/// the deviation 0, and becomes zeros. Returns the means and the deviations.
std::pair<std::vector<double>, std::vector<double>> standardize(std::span<double> values, Index dim) {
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
  for (Index j = 0; j < dim; ++j) {
    rest[j] /= rows;
    deviation[j] = deviation[j] == 0 ? 0 : std::sqrt(deviation[j] / rows - rest[j] * rest[j]);
  }
  for_each([&](Index j, double& x) { x = deviation[j] == 0 ? 0 : (x - rest[j]) / deviation[j]; });
  for (Index j = 0; j < dim; ++j) {
    mean[j] = (first[j] + mean[j] + rest[j]) / scale[j];
    deviation[j] /= scale[j];
  }
  return {std::move(mean), std::move(deviation)};
}

/// The values that a response or a category takes, in the order in which they are met. Texts that are one number, as 1
/// and 1.0 are, are one class, unless they are declared as levels. Memory does not grow with the rows.
class Classes {
 public:
  /// Counts one row, and returns its class. Past the limit on the coefficients, all classes share one number.
  Index add(std::string_view label, bool is_declared = false) {
    auto found = places_.find(label);
    if (found == places_.end()) {
      if (size() > kMaxDim) return ++unlisted_rows_, size();
      const std::optional<double> value = number_in(label);
      const Index index = value && !is_declared ? numbers_.try_emplace(*value, size()).first->second : size();
      if (index == size()) classes_.push_back({std::string(label), value});
      found = places_.emplace(label, index).first;
    }
    ++classes_[found->second].rows;
    return found->second;
  }

  Index size() const { return std::ssize(classes_); }

  /// Numbers by their value and text by its letters, unless `declared` has the labels in their order.
  std::vector<Index> sorted(std::span<const std::string> declared) const {
    std::vector<Index> order = indices_below(size());
    std::vector<std::tuple<Index, double, std::string, std::string>> keys;
    keys.reserve(size());
    for (const Class& one : classes_) {
      keys.emplace_back(std::ranges::find(declared, one.label) - declared.begin(), one.value.value_or(INFINITY),
                        lower_case(one.label), one.label);
    }
    std::ranges::sort(order, [&](Index a, Index b) { return keys[a] < keys[b]; });
    return order;
  }

  /// Throws InvalidArgument, which starts with `subject` and names `option`, unless `wanted` is one class.
  Index find(std::string_view wanted, std::string_view subject, std::string_view option) const {
    const std::optional<double> value = number_in(wanted);
    if (const auto exact = places_.find(wanted); exact != places_.end()) return exact->second;
    std::vector<Index> alike;
    for (Index i = 0; i < size(); ++i) {
      // A label that is not UTF-8 can be typed only as the messages show it.
      if (printable(label(i)) == wanted || (value && classes_[i].value == value)) return i;
      if (lower_case(label(i)) == lower_case(wanted)) alike.push_back(i);
    }
    if (alike.size() != 1) reject("{} has no class {}; give {} one of {}", subject, quote(wanted), option, list());
    return alike[0];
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
             size() > kMostListed ? "more than " : "", std::min(size(), kMostListed), list(),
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
    return find(wanted, subject, "⟨positive⟩");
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

  std::string list() const {
    std::string text;
    Index others = unlisted_rows_;
    for (Index i = 0; i < size(); ++i) {
      if (i < kMostListed) text += (i > 0 ? ", " : "") + describe(i);
      if (i >= kMostListed) others += classes_[i].rows;
    }
    return others > 0 ? fmt::format("{} and others in {} row(s)", text, others) : text;
  }

  std::vector<Class> classes_;
  std::map<std::string, Index, std::less<>> places_;
  std::map<double, Index> numbers_;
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
  Predictor terms = Predictor();         ///< But for the centers, the scales and the posterior.

  void add_term(Index column, const std::string& level = "", const std::string& reference = "") {
    terms.column.push_back(column);
    terms.level.push_back(level);
    terms.reference.push_back(reference);
  }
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
  data.terms.names = names;
  if (!names.empty()) data.terms.names.emplace_back();
  data.terms.width = count + 1;
  data.terms.has_response = false;
  data.add_term(count);
  for (Index j = 0; j < count; ++j) data.add_term(j);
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

/// The levels that the option names, by their columns.
std::map<Index, std::string> references_of(const RegressionOptions& options, const std::map<Index, Classes>& classes,
                                           const ArrayLayout& layout) {
  std::map<Index, std::string> references;
  std::optional<Index> latest;
  for (const std::string& pair : options.reference) {
    const auto names_it = [&](const auto& entry) {
      const auto starts_with = [&](const std::string& name) {
        return lower_case(pair).starts_with(lower_case(name) + '=');
      };
      return entry.first != layout.columns.back() && (starts_with(std::to_string(entry.first + 1)) ||
                                                      starts_with(name_of_column(entry.first, layout.column_names)));
    };
    const auto found = std::ranges::find_if(classes, names_it);
    if (found == classes.end() && latest &&
        pair.find('=') == std::string::npos) {  // The command parts a list at commas.
      references[*latest] += ',' + pair;
      continue;
    }
    if (found == classes.end())
      reject("⟨reference⟩ has {}, but takes COLUMN=LEVEL, of a feature that is a category", quote(pair));
    const std::string name = name_of_column(found->first, layout.column_names);
    latest = found->first;
    references[found->first] =
        pair.substr(pair.find('=', lower_case(pair).starts_with(lower_case(name)) ? name.size() : 0) + 1);
  }
  return references;
}

/// Makes the design of the reader's rows, which end with the response. A category's value is its class.
void expand(Spool<double>& values, TableReader& reader, const std::map<Index, Classes>& classes, const Source& source,
            const RegressionOptions& options, Observations& data, const Monitor& monitor) {
  const ArrayLayout& layout = reader.layout();
  const std::map<Index, std::string> references = references_of(options, classes, layout);
  data.terms.names = layout.column_names;
  data.terms.width = layout.width;
  data.add_term(layout.columns.back());
  // For each place in a row: the coefficient of its number, or that of each class; 0 for none.
  std::vector<std::vector<Index>> targets(layout.row_size());
  for (const Index slot : std::span(reader.features()).first(reader.features().size() - 1)) {
    const Index column = layout.columns[slot];
    const std::string name = name_of_column(column, layout.column_names);
    if (!classes.contains(column)) {
      data.names.push_back(name);
      data.add_term(column);
      targets[slot] = {std::ssize(data.names)};
      continue;
    }
    const Classes& levels = classes.at(column);
    const std::string subject = data.origin + describe_column(column, layout.column_names);
    if (std::ssize(data.names) + levels.size() > kMaxDim) {
      reject("{} has so many levels that the coefficients pass the limit of {}; leave it out with ⟨drop⟩", subject,
             kMaxDim);
    }
    const bool is_declared =
        source.view && std::ranges::count(source.view->categories, column) > 0 && source.view->labels.contains(column);
    const std::vector<Index> order =
        levels.sorted(is_declared ? std::span(source.view->labels.at(column)) : std::span<const std::string>());
    const Index reference =
        references.contains(column) ? levels.find(references.at(column), subject, "⟨reference⟩") : order[0];
    if (levels.size() == 1) {
      warn(monitor, "{} has only the level {}, and is left out", subject, levels.describe(0));
      reader.leave_out(column, "constant");
      continue;
    }
    note(monitor, "{} has {} levels, set against {}; ⟨reference⟩ chooses", subject, levels.size(),
         levels.describe(reference));
    targets[slot].resize(levels.size());
    for (const Index level : order) {
      if (level == reference) continue;
      data.names.push_back(name + '=' + levels.label(level));
      data.add_term(column, levels.label(level), levels.label(reference));
      targets[slot][level] = std::ssize(data.names);
    }
  }
  const Index dim = std::ssize(data.names) + 1;
  const Index rows = values.size() / layout.row_size();
  if (dim == 1) reject("{}no column is left as a feature beside the response; check the file", data.origin);
  check_dim(dim, reader.name() + ", with the intercept");
  check_fits_in_memory(static_cast<double>(rows * std::max<Index>(dim - layout.row_size(), 0)) * sizeof(double),
                       data.origin + "the indicators of its categories", "leave out those with many levels");
  std::vector<char> is_category;
  is_category.reserve(layout.columns.size());
  for (const Index column : layout.columns) is_category.push_back(classes.contains(column) ? 1 : 0);
  data.design.reserve(rows * dim);
  data.response.reserve(rows);
  Index slot = 0;
  values.drain([&](std::span<const double> block) {
    for (const double value : block) {
      if (slot == 0) data.design.resize(data.design.size() + dim);
      const std::span row = std::span(data.design).last(dim);
      if (!targets[slot].empty())
        row[targets[slot][is_category[slot] != 0 ? static_cast<Index>(value) : 0]] = is_category[slot] != 0 ? 1 : value;
      if (++slot < std::ssize(targets)) continue;
      data.response.push_back(value);
      slot = 0;
    }
  });
}

RecordFields record_of_reading(const std::string& path, const std::string& response, const FileOptions& file,
                               std::span<const Index> features) {
  std::vector<std::int64_t> kept;
  std::ranges::unique_copy(features, std::back_inserter(kept));
  for (std::int64_t& column : kept) ++column;
  return joined(
      {{{"data", path}, {"response", response}}, values_of(file, {"standardize", "noise"}), {{"kept_columns", kept}}});
}

/// Standardises the rows, and tells which class is positive and which columns are constant.
Regression::Parts prepare(Observations data, const RegressionOptions& options, const Monitor& monitor) {
  Regression::Parts parts;
  parts.logistic = data.classes != nullptr;
  parts.noise_variance = options.noise_variance;
  parts.categories = options.categories;
  parts.reference = options.reference;
  parts.rows = std::ssize(data.response);
  parts.dim = std::ssize(data.names) + 1;
  std::pair<std::vector<double>, std::vector<double>> of_response = {{0}, {1}};
  if (parts.logistic) {
    const Index positive = data.classes->positive(options.positive, data.origin + data.subject);
    for (double& y : data.response) y = y == static_cast<double>(positive) ? 1 : -1;
    parts.positive = data.classes->label(positive);
    note(monitor, "the positive class is {}, against {}{}", data.classes->describe(positive),
         data.classes->describe(1 - positive), options.positive.empty() ? "; ⟨positive⟩ chooses" : "");
  } else if (of_response = standardize(data.response, 1); of_response.second[0] == 0) {
    warn(monitor, "{}{} is constant, so every coefficient has mean 0", data.origin, data.subject);
  }
  for (Index i = 0; i < parts.rows; ++i) data.design[i * parts.dim] = 0;
  std::tie(data.terms.center, data.terms.scale) = standardize(data.design, parts.dim);
  data.terms.center[0] = of_response.first[0];
  data.terms.scale[0] = of_response.second[0];
  std::vector<Index> constant = indices_below(parts.dim);
  std::erase_if(constant, [&](Index j) { return j == 0 || data.terms.scale[j] > 0; });
  warn_of_constant(constant, data, monitor);
  // The model's prior stays N(0, I): a feature that is wider by some factor has a coefficient that is smaller by it.
  parts.prior_sd = options.prior_sd;
  for (double& x : data.design) x *= options.prior_sd;
  for (double& scale : std::span(data.terms.scale).subspan(1)) scale /= options.prior_sd;
  parts.terms = std::move(data.terms);
  for (Index i = 0; i < parts.rows; ++i) data.design[i * parts.dim] = 1;
  parts.design = std::move(data.design);
  parts.response = std::move(data.response);
  parts.names = std::move(data.names);
  parts.names.insert(parts.names.begin(), "intercept");
  return parts;
}

/// Throws InvalidArgument for a bad option.
bool is_logistic(const RegressionOptions& options) {
  check_value(options.prior_sd >= 1e-6 && options.prior_sd <= 1e6, "⟨prior_sd⟩", options.prior_sd, "from 1e-6 to 1e6");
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

std::optional<double> number_in(std::string_view label) {
  const std::optional<double> value = parse_number(label, label.find(',') == std::string_view::npos ? '.' : ',');
  return value && is_finite(*value) ? value : std::nullopt;
}

Regression Regression::from_arrays(std::span<const double> features, std::span<const double> response,
                                   const RegressionOptions& options, const std::vector<std::string>& names,
                                   const Monitor& monitor) {
  const bool logistic = is_logistic(options);
  if (!options.categories.empty() || !options.reference.empty()) {
    reject("⟨categories⟩ and ⟨reference⟩ need a table; give Regression::read() an ArrayView");
  }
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
  std::map<Index, Classes> classes;
  ReadOptions reading = check_file_options(file);
  reading.may_be_one_column = false;
  reading.samples = true;
  reading.response = response;
  reading.categories = options.categories;
  if (logistic) reading.categories.push_back(response);
  reading.level = [&](Index column, std::string_view label) {
    return static_cast<double>(
        classes[column].add(label, given.view && std::ranges::count(given.view->categories, column) > 0));
  };
  const std::unique_ptr<TableReader> reader = open_table(given, monitor, reading);
  const ArrayLayout& layout = reader->layout();
  std::optional<Spool<double>> values;
  std::vector<double> piece(1 << 14);
  while (true) {
    if (layout.row_size() > kMaxDim) check_dim(layout.row_size(), reader->name() + ", with the intercept");
    values.emplace(reader->name());
    while (const Index count = reader->read(piece)) values->append(std::span(piece).first(count));
    if (!reader->restart()) break;
    classes.clear();
  }

  const Index last = layout.columns.back();
  Observations data = {.classes = logistic ? &classes[last] : nullptr,
                       .origin = reader->name() + ": ",
                       .subject = fmt::format("the response, {},", describe_column(last, layout.column_names))};
  if (!logistic && classes.contains(last))
    reject("{}{} is in ⟨categories⟩, but ⟨model⟩ linear needs numbers", data.origin, data.subject);
  if (values->size() > 0) expand(*values, *reader, classes, given, options, data, monitor);
  const SourceFile source = reader->finish();
  if (data.response.empty()) {
    reject("{}every row has a missing value; fill them in, or give ⟨drop⟩ for a column with many", data.origin);
  }
  Parts parts = prepare(std::move(data), options, monitor);
  parts.source = source;
  parts.record = record_of_reading(source.path, response, file, std::span(parts.terms.column).subspan(1));
  return Regression(std::make_shared<const Parts>(std::move(parts)));
}

}  // namespace haarflow
