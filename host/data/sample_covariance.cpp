// The covariance of a file of samples.
#include "host/core/device.hpp"
#include "host/data/covariance.hpp"
#include "host/data/inputs.hpp"

namespace haarflow {
namespace {

void check_layout(const ArrayReader& reader) {
  if (reader.layout().row_size() > kMaxDim)
    check_dim(reader.layout().row_size(), fmt::format("{}, with one sample a row", reader.name()));
  const auto dim = static_cast<double>(reader.layout().row_size());
  check_fits_in_memory((1 + Factorizer::kWorkMatrices) * dim * dim * sizeof(double),
                       fmt::format("{}: its covariance", reader.name()), "give fewer columns");
}

void accumulate(ArrayReader& reader, Moments& moments) {
  const Index dim = reader.layout().row_size();
  const Index capacity = Moments::block_rows(dim);
  std::vector<double> block((capacity + 1) * dim);
  while (const Index count = reader.read(std::span(block).first(capacity * dim))) moments.add(block, count / dim);
}

/// Adds noise² to the diagonal: updates the correlations, and returns the variances in a unit that keeps them finite.
std::vector<double> add_noise(Spread& spread, double noise) {
  const Index dim = std::ssize(spread.deviations);
  const double unit = std::max(noise, std::ranges::max(spread.deviations));
  const blas::Matrix<double> c = blas::dense(spread.correlation.data(), dim, dim);
  std::vector<double> variances(dim);
  std::vector<double> shares(dim);
  for (Index i = 0; i < dim; ++i) {
    const double deviation = spread.deviations[i] / unit;
    variances[i] = abs2(deviation) + abs2(noise / unit);
    shares[i] = noise > 0 && variances[i] > 0 ? deviation / std::sqrt(variances[i]) : 1;
    for (Index j = 0; j < i; ++j) c(i, j) *= shares[i] * shares[j];
  }
  return variances;
}

/// The moments of the columns that are still in use.
struct KeptColumns {
  Spread spread;
  std::vector<Index> columns;  ///< Their places in the file.
  std::vector<double> units;   ///< What --standardize divided them by, or 1.
  TableReader& reader;

  const Monitor& monitor;

  Index dim() const { return std::ssize(columns); }

  /// Names the columns that are not among `kept`, which ascends.
  std::string list_others(const std::vector<Index>& kept) const {
    std::vector<Index> others;
    for (Index j = 0; j < dim(); ++j) {
      if (!std::ranges::binary_search(kept, j)) others.push_back(columns[j]);
    }
    return list_columns(others, reader.layout().column_names);
  }

  /// Leaves out the others, with a warning that calls them `kind`.
  void keep(const std::vector<Index>& kept, std::string_view kind) {
    const Index count = std::ssize(kept);
    if (count == dim()) return;
    const std::string others = fmt::format("{} {} column(s): {}", dim() - count, kind, list_others(kept));
    if (count < kMinDim) {
      reject("{}: has {}; that leaves {}, but a coupling needs at least 2; give more columns, or add ⟨noise⟩",
             reader.name(), others, count);
    }
    warn(monitor, "{}: the covariance is singular, so left out {}", reader.name(), others);
    for (Index j = 0; j < dim(); ++j) {
      if (!std::ranges::binary_search(kept, j)) reader.leave_out(columns[j], kind.substr(kind.rfind(' ') + 1));
    }
    shrink_to(kept);
  }

  void shrink_to(const std::vector<Index>& kept) {
    const Index count = std::ssize(kept);
    // No entry moves to a later place, so this works in place.
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j <= i; ++j) spread.correlation[i * count + j] = spread.correlation[kept[i] * dim() + kept[j]];
      spread.deviations[i] = spread.deviations[kept[i]];
      spread.mean[i] = spread.mean[kept[i]];
      units[i] = units[kept[i]];
      columns[i] = columns[kept[i]];
    }
    spread.correlation.resize(count * count);
    spread.deviations.resize(count);
    spread.mean.resize(count);
    units.resize(count);
    columns.resize(count);
  }
};

void handle_constant_columns(KeptColumns& table, const FileOptions& options) {
  std::vector<Index> varying;
  for (Index j = 0; j < table.dim(); ++j) {
    if (table.spread.deviations[j] > 0) varying.push_back(j);
  }
  if (options.noise == 0) return table.keep(varying, "constant");
  if (options.standardize && std::ssize(varying) < table.dim()) {
    warn(table.monitor, "{}: ⟨standardize⟩ leaves what is constant at variance 0 before the noise is added: {}",
         table.reader.name(), table.list_others(varying));
  }
}

AsGiven as_given(const KeptColumns& table, const FileOptions& options, Index samples, double divisor) {
  std::vector<double> deviations = table.spread.deviations;
  for (double& deviation : deviations) deviation = std::hypot(deviation, options.noise);
  AsGiven given = given_deviations(std::move(deviations));
  given.samples = samples;
  given.divisor = divisor;
  given.units = table.units;
  given.noise = options.noise;
  for (Index j = 0; j < table.dim(); ++j) given.mean[j] = table.spread.mean[j] / divisor;
  return given;
}

Factorization<double> factor(KeptColumns& table, const FileOptions& options) {
  const auto attempt = [&](double min_pivot) {
    std::vector<double> variances = add_noise(table.spread, options.noise);
    return Factorizer().factor<double>(table.spread.correlation, std::move(variances), min_pivot);
  };
  // The rounding of the samples and of their sums can lift an exact dependence above the rule for a given covariance.
  Factorization<double> result = attempt(options.noise == 0 ? kDependent : 0);
  if (options.noise == 0 && (result.defect == Defect::kBadPivot || result.defect == Defect::kSingular)) {
    table.keep(independent_columns(table.spread.correlation, table.dim()), "linearly dependent");
    result = attempt(0);
  }
  if (result.defect == Defect::kNone || result.defect == Defect::kIllConditioned) return result;
  const char* noise = options.noise > 0 ? "raise ⟨noise⟩" : "add ⟨noise⟩";
  reject("{}: its columns are linearly dependent, so the covariance is singular; {}", table.reader.name(), noise);
}

}  // namespace

Inputs Inputs::read_data(Device& device, const Source& given, const FileOptions& options, const Monitor& monitor) {
  ReadOptions read_options = check_file_options(options);
  read_options.may_be_one_column = false;
  read_options.samples = true;
  const std::unique_ptr<TableReader> reader = open_table(given, monitor, read_options);
  const ArrayLayout& layout = reader->layout();
  std::optional<Moments> moments;
  do {
    check_layout(*reader);
    accumulate(*reader, moments.emplace(layout.row_size(), device.parts().pool));
  } while (reader->restart());
  const Index samples = moments->count();
  const Index dim = std::ssize(reader->features());
  check_dim(dim, fmt::format("{}, with one sample a row", reader->name()));
  if (samples == 0 || (samples <= dim && options.noise == 0)) {
    reader->finish();
    if (samples == 0)
      reject("{}: every row has a missing value; leave out the emptiest columns with ⟨drop⟩", reader->name());
    reject(
        "{}: has {} sample(s) of {} columns, so the covariance is singular; give more samples than columns, one a row, "
        "or add ⟨noise⟩",
        reader->name(), samples, dim);
  }

  const double divisor = layout.is_unsigned_bytes && layout.has_image_axes ? 255 : 1;
  KeptColumns table = {std::move(*moments).finish(), layout.columns, std::vector<double>(layout.row_size(), 1.0),
                       *reader, monitor};
  table.shrink_to(reader->features());
  handle_constant_columns(table, options);
  for (Index j = 0; j < table.dim(); ++j) {
    double& deviation = table.spread.deviations[j];
    deviation /= divisor;
    if (options.standardize && deviation > 0) table.units[j] = std::exchange(deviation, 1);
  }
  Factorization<double> result = factor(table, options);

  auto parts = std::make_shared<Parts>();
  parts->count = 1;
  parts->dim = table.dim();
  parts->factors = std::move(result.factor);
  parts->s = {result.s};
  parts->labels = {"data"};
  parts->columns = table.columns;
  parts->first = as_given(table, options, samples, divisor);
  parts->source = reader->finish();
  if (result.defect == Defect::kIllConditioned) {
    parts->far_units = Parts::FarUnits{result.condition, fmt::format("{}: the covariance {}; {}", reader->name(),
                                                                     describe_condition(result.condition, "of"),
                                                                     !options.standardize ? "use ⟨standardize⟩"
                                                                     : options.noise > 0  ? "raise ⟨noise⟩"
                                                                                          : "add ⟨noise⟩")};
  }
  parts->options = joined({{{"data", given.path.string()}}, values_of(options)});
  for (Index& column : table.columns) ++column;  // As --columns counts them.
  parts->options.emplace_back("kept_columns", std::move(table.columns));
  return Inputs(std::move(parts));
}

}  // namespace haarflow
