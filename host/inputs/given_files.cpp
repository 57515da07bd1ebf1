// Spectra and covariances from files.
#include <fmt/format.h>

#include "haarflow/error.hpp"
#include "host/core/limits.hpp"
#include "host/inputs/file_options.hpp"
#include "host/inputs/given.hpp"
#include "host/io/array_reader.hpp"

namespace haarflow {
namespace {

std::string origin_of(const ArrayReader& reader) { return fmt::format("{}: ", reader.name()); }

Inputs with_source(Inputs::Parts parts, const char* option, const FileOptions& options, SourceFile source) {
  parts.options = record_of(option, source.path, options);
  parts.first.noise = options.noise;
  parts.source = std::move(source);
  return Inputs(std::make_shared<Inputs::Parts>(std::move(parts)));
}

[[noreturn]] void refuse_covariance_shape(const ArrayReader& reader, std::string_view shape) {
  throw InvalidArgument(
      fmt::format("{}: its shape is {}, but --covariance takes one square matrix, or shape (N, D, D) in a .npy file; "
                  "for samples use --data",
                  reader.name(), shape));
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

Inputs Inputs::read_spectra(const std::filesystem::path& path, const FileOptions& options, const Monitor& monitor) {
  const ReadOptions read_options = check_file_options(options);
  if (options.standardize) throw InvalidArgument("--standardize would make every spectrum flat; leave it out");
  const std::unique_ptr<ArrayReader> reader = open_array(path, monitor, read_options);
  const ArrayLayout& layout = reader->layout();
  if (layout.is_complex) {
    throw InvalidArgument(
        fmt::format("{}: holds complex numbers, but eigenvalues are real; save their real parts", reader->name()));
  }
  if (layout.shape.size() > 2) {
    throw InvalidArgument(
        fmt::format("{}: its shape is {}, but --spectra takes one spectrum a row; for matrices use --covariance",
                    reader->name(), layout.describe_shape()));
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

Inputs Inputs::read_covariances(const std::filesystem::path& path, const FileOptions& options, const Monitor& monitor) {
  ReadOptions read_options = check_file_options(options);
  read_options.may_be_one_column = false;
  const std::unique_ptr<ArrayReader> reader = open_array(path, monitor, read_options);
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
