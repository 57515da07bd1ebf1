// From the posterior of the standardised coefficients back to the data's own units.
#include "host/core/distributions.hpp"
#include "host/data/dataset.hpp"
#include "host/data/inputs.hpp"
#include "host/vi/regression.hpp"

namespace haarflow {
namespace {

/// The 97.5% point of the normal distribution; or of Student's t, which allows for an estimated noise variance.
double quantile_of(const Regression::Parts& data) {
  constexpr Index kMostDegrees = 100'000;
  constexpr double kTail = 0.025;
  double t = normal_quantile(1 - kTail, kTail);
  if (data.logistic || data.noise_variance || data.rows <= data.dim) return t;
  for (int round = 0; round < 16; ++round) {  // The tail is convex, so Newton's method comes from below.
    const StudentPoint point = student_at(t, std::min(data.rows - data.dim, kMostDegrees));
    t += (point.tail - kTail) / point.density;
  }
  return t;
}

/// To first order the prior N(0, I) has moved the mean by -C Cᵀ m.
void warn_of_prior(const Regression::Parts& data, const ViResult& result, const Monitor& monitor) {
  constexpr double kMostPull = 2;
  const auto factor = blas::dense(result.factor.values.data(), data.dim, data.dim);
  std::vector<double> turned(data.dim), pulls(data.dim);
  for (Index i = 0; i < data.dim; ++i) {
    for (Index j = 0; j <= i; ++j) turned[j] += factor(i, j) * result.mean[i];
  }
  for (Index i = 1; i < data.dim; ++i) {
    pulls[i] = std::abs(std::inner_product(turned.begin(), turned.end(), &factor(i, 0), 0.0)) / result.sd[i];
  }
  if (const auto most = std::ranges::max_element(pulls); *most > kMostPull) {
    warn(monitor,
         "the prior holds back the effect of {} by {:.2g} deviations or more, as it does where features are nearly "
         "dependent or classes separable; raise ⟨prior_sd⟩, or centre a feature before squaring it",
         quote(data.names[most - pulls.begin()]), *most);
  }
}

/// The mean and the deviation of x · coefficients, where x has d entries: x · m and |Cᵀ x|.
std::pair<double, double> linear_form(const Predictor& model, std::span<const double> x, std::vector<double>& work) {
  const Index dim = std::ssize(x);
  work.assign(dim, 0);
  for (Index i = 0; i < dim; ++i) {
    for (Index j = 0; j <= i; ++j) work[j] += x[i] * model.factor[i * dim + j];
  }
  return {std::inner_product(x.begin(), x.end(), model.mean.begin(), 0.0), std::sqrt(sum_of_squares(work))};
}

double logistic_of(double x) { return 1 / (1 + std::exp(-x)); }

/// The mean and the deviation of logistic_of(mean + sd u), for a standard normal u. The trapezoid rule converges
/// geometrically once its step is short beside both the Gaussian's width and the sigmoid's.
std::pair<double, double> probability(double mean, double sd) {
  constexpr double kReach = 9;
  const double step = std::max(0.5 / std::max(sd, 1.0), 1e-4);
  const double middle = logistic_of(mean);
  std::array<double, 3> sums = {};
  for (auto k = -static_cast<Index>(kReach / step); static_cast<double>(k) * step <= kReach; ++k) {
    const double u = static_cast<double>(k) * step;
    const double weight = std::exp(-u * u / 2);
    const double gap = logistic_of(mean + sd * u) - middle;
    sums = {sums[0] + weight, sums[1] + weight * gap, sums[2] + weight * gap * gap};
  }
  return {middle + sums[1] / sums[0], std::sqrt(std::max(sums[2] / sums[0] - abs2(sums[1] / sums[0]), 0.0))};
}

void check_predictor(const Predictor& model) {
  const std::size_t dim = model.mean.size();
  const auto is_inside = [&](Index column) { return column >= 0 && column < model.width; };
  const std::array sizes = {model.column.size(), model.level.size(), model.reference.size(), model.center.size(),
                            model.scale.size()};
  if (dim < 2 || model.factor.size() != dim * dim || std::ranges::count(sizes, dim) < std::ssize(sizes) ||
      !std::ranges::all_of(model.column, is_inside) ||
      (!model.names.empty() && std::ssize(model.names) != model.width)) {
    reject("the predictor is not whole; give that of a result of vi()");
  }
}

/// The features of a predictor, in the order of its coefficients.
struct Features {
  explicit Features(const Predictor& given) : model(given) {
    for (Index term = 1; term < std::ssize(model.column); ++term) {
      if (term == 1 || model.column[term] != model.column[term - 1]) first_terms.push_back(term);
      if (model.level[term].empty()) continue;
      const Index slot = std::ssize(first_terms) - 1;
      for (const auto& [label, value] : {std::pair{model.level[term], term}, {model.reference[term], 0}}) {
        labels[slot].push_back(label);
        levels[{slot, label}] = value;
        levels.try_emplace({slot, key_of(label)}, value);
      }
    }
  }

  static std::string key_of(std::string_view label) {
    const std::optional<double> number = number_in(label);
    return number ? fmt::to_string(*number + 0.0) : parse_boolean(label) ? lower_case(label) : valid_utf8(label);
  }

  std::vector<WantedColumn> find(const ArrayLayout& layout, const std::string& name) {
    Columns fitted = {.names = model.names, .width = model.width};
    const bool lacks_response = !model.has_response || layout.width == model.width - 1;
    if (lacks_response && !fitted.names.empty()) fitted.names.erase(fitted.names.begin() + model.column[0]);
    if (lacks_response) --fitted.width;
    for (const Index term : first_terms)
      fitted.places.push_back(model.column[term] - (lacks_response && model.column[term] > model.column[0] ? 1 : 0));
    std::vector<WantedColumn> wanted;
    for (const Index found : match_columns({layout.columns, layout.column_names, layout.width}, fitted, name)) {
      slots[layout.columns[found]] = std::ssize(wanted);
      wanted.push_back({layout.columns[found], labels[std::ssize(wanted)]});
    }
    return wanted;
  }

  /// The level's coefficient, or 0 for the reference.
  Index term_of(Index column, std::string_view label, const std::string& name) const {
    for (const std::string& key : {std::string(label), key_of(label)}) {
      if (const auto found = levels.find({slots.at(column), key}); found != levels.end()) return found->second;
    }
    reject("{}: column {} has the level {}, which the fitted rows lack; correct it, or empty the cell", name,
           column + 1, quote(label));
  }

  /// Overwrites `x`, the standardised features behind a 1.
  void standardize(std::span<const double> row, std::vector<double>& x) const {
    x.assign(model.mean.size(), 0);
    for (std::size_t slot = 0; slot < row.size(); ++slot) {
      const bool is_number = model.level[first_terms[slot]].empty();
      x[is_number ? first_terms[slot] : static_cast<Index>(row[slot])] = is_number ? row[slot] : 1;
    }
    x[0] = 1;
    for (std::size_t j = 1; j < x.size(); ++j)
      x[j] = model.scale[j] > 0 ? (x[j] - model.center[j]) / model.scale[j] : 0;
  }

  const Predictor& model;
  std::vector<Index> first_terms;                         ///< Of each feature.
  std::map<std::pair<Index, std::string>, Index> levels;  ///< By feature and label.
  std::map<Index, std::vector<std::string>> labels;       ///< By feature.
  std::map<Index, Index> slots;                           ///< The feature of each column that is read.
};

}  // namespace

void describe_effects(const Regression::Parts& data, ViResult& result, const Monitor& monitor) {
  warn_of_prior(data, result, monitor);
  Predictor& model = result.predictor = data.terms;
  const double z = model.quantile = quantile_of(data);
  model.mean = result.mean;
  model.factor = result.factor.values;
  model.noise_variance = result.noise_variance;
  Effects& effects =
      result.effects = {.effect = {}, .effect_sd = {}, .lower = {}, .upper = {}, .reference = model.reference};
  const auto add = [&](double mean, double sd) {
    effects.effect.push_back(mean);
    effects.effect_sd.push_back(sd);
    effects.lower.push_back(mean - z * sd);
    effects.upper.push_back(mean + z * sd);
  };
  std::vector<double> origin = {1};
  for (Index j = 1; j < data.dim; ++j) origin.push_back(model.scale[j] > 0 ? -model.center[j] / model.scale[j] : 0);
  std::vector<double> work;
  const auto [mean, sd] = linear_form(model, origin, work);
  add(model.center[0] + model.scale[0] * mean, model.scale[0] * sd);
  for (Index j = 1; j < data.dim; ++j) {
    const double unit = model.scale[j] > 0 ? model.scale[0] / model.scale[j] : kNaN;
    add(unit * result.mean[j], unit * result.sd[j]);
  }
}

Prediction predict(const Predictor& predictor, const Source& rows, const FileOptions& file, const Monitor& monitor) {
  check_predictor(predictor);
  if (file.standardize || file.noise != 0)
    reject("⟨standardize⟩ and ⟨noise⟩ do not apply to a prediction; leave them out");
  Features features(predictor);
  const std::string name = rows.path == "-" ? "standard input" : printable(rows.path.string());
  ReadOptions reading = check_file_options(file);
  reading.may_be_one_column = features.first_terms.size() == 1;
  reading.samples = reading.lists_rows = true;
  reading.known_names = predictor.names;
  reading.narrow = [&](const ArrayLayout& layout) { return features.find(layout, name); };
  reading.level = [&](Index column, std::string_view label) {
    return static_cast<double>(features.term_of(column, label, name));
  };
  const std::unique_ptr<TableReader> reader = open_table(rows, monitor, reading);

  Prediction result;
  const Fields columns = result.fields();
  const auto add = [&](const std::array<double, 6>& values) {
    for (std::size_t i = 0; i < values.size(); ++i)
      std::get<std::vector<double>*>(columns[i].value)->push_back(values[i]);
  };
  std::size_t gaps = 0;
  const auto add_gaps = [&] {
    for (; gaps < reader->rows_left_out().size(); ++gaps) add({kNaN, kNaN, kNaN, kNaN, kNaN, kNaN});
  };
  std::vector<double> row(reader->layout().row_size());
  std::vector<double> x, work;
  const double z = predictor.quantile;
  while (reader->read(row) > 0) {
    add_gaps();
    features.standardize(row, x);
    const auto [mean, sd] = linear_form(predictor, x, work);
    if (std::isnan(predictor.noise_variance)) {
      const auto [p, p_sd] = probability(mean, sd);
      add({p, p_sd, logistic_of(mean - z * sd), logistic_of(mean + z * sd), kNaN, kNaN});
      continue;
    }
    const auto at = [&](double offset) { return predictor.center[0] + predictor.scale[0] * (mean + offset); };
    const double spread = std::sqrt(sd * sd + predictor.noise_variance);
    add({at(0), predictor.scale[0] * sd, at(-z * sd), at(z * sd), at(-z * spread), at(z * spread)});
  }
  add_gaps();
  reader->finish();
  return result;
}

}  // namespace haarflow
