#include "host/data/inputs.hpp"

namespace haarflow {
namespace {

std::optional<char> delimiter_named(const std::string& word) {
  if (word.empty()) return std::nullopt;
  if (word == "," || word == "comma") return ',';
  if (word == ";" || word == "semicolon") return ';';
  if (word == "\t" || word == "\\t" || word == "tab") return '\t';
  if (word == " " || word == "space") return ' ';
  if (word == "|") return '|';
  reject("⟨delimiter⟩ is {}, but must be ',', ';', '|', tab or space", quote(word));
}

std::optional<char> decimal_named(const std::string& word) {
  if (word.empty()) return std::nullopt;
  if (word == "." || word == "point") return '.';
  if (word == "," || word == "comma") return ',';
  reject("⟨decimal⟩ is {}, but must be '.' or ','", quote(word));
}

// Inputs from values in memory, and the accessors.

/// `values` as N items of this shape.
template <class Value>
Source in_memory(std::span<const Value> values, std::vector<Index> shape, const std::string& kinds) {
  check_dim(shape[0], "the " + kinds);
  const Index size = std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
  if (values.empty() || std::ssize(values) % size != 0)
    reject("there are {} values, which is not one or more {} of {} values each", values.size(), kinds, size);
  shape.insert(shape.begin(), std::ssize(values) / size);
  return {{values.data(), shape, std::is_same_v<Value, double> ? "f8" : "c16"}, ""};
}

// Spectra and covariances from files.

std::string origin_of(const ArrayReader& reader) { return reader.name().empty() ? "" : reader.name() + ": "; }

Inputs with_source(Inputs::Parts parts, const char* option, const FileOptions& options, SourceFile source) {
  if (source.path.empty()) return Inputs(std::make_shared<Inputs::Parts>(std::move(parts)));  // Known by its values.
  parts.options = joined({{{option, source.path}}, values_of(options)});
  parts.first.noise = options.noise;
  parts.source = std::move(source);
  return Inputs(std::make_shared<Inputs::Parts>(std::move(parts)));
}

[[noreturn]] void refuse_covariance_shape(const ArrayReader& reader, std::string_view shape) {
  reject(
      "{}: its shape is {}, but ⟨covariance⟩ takes one square matrix, or shape (N, D, D) in a .npy file; for samples "
      "use ⟨data⟩",
      reader.name(), shape);
}

template <class T>
Inputs read_matrices(ArrayReader& reader, Index dim, const FileOptions& options, const Monitor& monitor) {
  std::vector<T> values = read_all<T>(reader);
  SourceFile source = reader.finish();
  if (reader.layout().shape.size() == 2 && std::ssize(values) != dim * dim) {
    refuse_covariance_shape(reader, fmt::format("({}, {})", std::ssize(values) / dim, dim));
  }
  return with_source(given_covariances(std::move(values), dim, reader.rounding(), origin_of(reader), options, monitor),
                     "covariance", options, std::move(source));
}

}  // namespace

ReadOptions check_file_options(const FileOptions& options) {
  check_value(options.noise >= 0 && is_finite(options.noise), "⟨noise⟩", options.noise, "finite and at least 0");
  if (options.header && options.no_header) throw InvalidArgument("⟨header⟩ and ⟨no_header⟩ contradict; give one");
  return {.delimiter = delimiter_named(options.delimiter),
          .decimal = decimal_named(options.decimal),
          .header = options.header || options.no_header ? std::optional(options.header) : std::nullopt,
          .columns = options.columns,
          .drop = options.drop};
}

Inputs Inputs::from_spectra(std::span<const double> values, std::int64_t dim) {
  return read_spectra(in_memory(values, {dim}, "spectra"));
}

Inputs Inputs::from_covariances(std::span<const double> values, std::int64_t dim) {
  return read_covariances(in_memory(values, {dim, dim}, "covariances"));
}

Inputs Inputs::from_covariances(std::span<const std::complex<double>> values, std::int64_t dim) {
  return read_covariances(in_memory(values, {dim, dim}, "covariances"));
}

std::int64_t Inputs::count() const { return parts_->count; }
std::int64_t Inputs::dim() const { return parts_->dim; }
bool Inputs::is_complex() const { return std::holds_alternative<std::vector<Complex>>(parts_->factors); }

std::string Inputs::label(std::int64_t input) const {
  check_range(input, 0, count() - 1, "the input's index");
  return parts_->labels[input];
}

Inputs Inputs::read_spectra(const Source& given, const FileOptions& options, const Monitor& monitor) {
  const ReadOptions read_options = check_file_options(options);
  if (options.standardize) throw InvalidArgument("⟨standardize⟩ would make every spectrum flat; leave it out");
  const std::unique_ptr<ArrayReader> reader = open_array(given, monitor, read_options);
  const ArrayLayout& layout = reader->layout();
  if (layout.is_complex) {
    reject("{}: holds complex numbers, but eigenvalues are real; save their real parts", reader->name());
  }
  if (layout.shape.size() > 2) {
    reject("{}: its shape is {}, but ⟨spectra⟩ takes one spectrum a row; for matrices use ⟨covariance⟩", reader->name(),
           layout.describe_shape());
  }
  const bool one_column = layout.row_size() == 1;
  Index dim = one_column ? layout.shape[0] : layout.row_size();
  if (dim != kUnknownRows) check_dim(dim, reader->name());
  std::vector<double> values = read_all<double>(*reader);
  SourceFile source = reader->finish();
  if (dim == kUnknownRows) {
    dim = std::ssize(values);
    check_dim(dim, reader->name());
  }
  for (double& value : values) value += abs2(options.noise);
  return with_source(given_spectra(std::move(values), dim, origin_of(*reader)), "spectra", options, std::move(source));
}

Inputs Inputs::read_covariances(const Source& given, const FileOptions& options, const Monitor& monitor) {
  ReadOptions read_options = check_file_options(options);
  read_options.may_be_one_column = false;
  const std::unique_ptr<ArrayReader> reader = open_array(given, monitor, read_options);
  const ArrayLayout& layout = reader->layout();
  const std::size_t axes = layout.shape.size();
  const Index dim = layout.shape.back();
  if (axes < 2 || axes > 3 || (layout.shape[axes - 2] != dim && layout.shape[0] != kUnknownRows)) {
    refuse_covariance_shape(*reader, layout.describe_shape());
  }
  check_dim(dim, reader->name());
  return layout.is_complex ? read_matrices<Complex>(*reader, dim, options, monitor)
                           : read_matrices<double>(*reader, dim, options, monitor);
}

}  // namespace haarflow
