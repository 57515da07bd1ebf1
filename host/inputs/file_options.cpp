#include "host/inputs/file_options.hpp"

#include <fmt/format.h>

#include "haarflow/error.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

std::optional<char> delimiter_named(const std::string& word) {
  if (word.empty()) return std::nullopt;
  if (word == "," || word == "comma") return ',';
  if (word == ";" || word == "semicolon") return ';';
  if (word == "\t" || word == "\\t" || word == "tab") return '\t';
  if (word == " " || word == "space") return ' ';
  if (word == "|") return '|';
  throw InvalidArgument(fmt::format("--delimiter is {}, but must be ',', ';', '|', tab or space", quote(word)));
}

std::optional<char> decimal_named(const std::string& word) {
  if (word.empty()) return std::nullopt;
  if (word == "." || word == "point") return '.';
  if (word == "," || word == "comma") return ',';
  throw InvalidArgument(fmt::format("--decimal is {}, but must be '.' or ','", quote(word)));
}

RecordValue or_null(const std::string& word) { return word.empty() ? RecordValue() : RecordValue(word); }

}  // namespace

ReadOptions check_file_options(const FileOptions& options) {
  if (!(options.noise >= 0 && is_finite(options.noise))) {
    throw InvalidArgument(fmt::format("--noise is {}, but must be finite and at least 0", options.noise));
  }
  if (options.header && options.no_header) throw InvalidArgument("--header and --no-header contradict; give one");
  return {.delimiter = delimiter_named(options.delimiter),
          .decimal = decimal_named(options.decimal),
          .header = options.header || options.no_header ? std::optional(options.header) : std::nullopt,
          .columns = options.columns,
          .drop = options.drop};
}

RecordFields record_of(const char* option, const std::string& path, const FileOptions& options) {
  return {{option, path},
          {"standardize", options.standardize},
          {"noise", options.noise},
          {"delimiter", or_null(options.delimiter)},
          {"decimal", or_null(options.decimal)},
          {"header", options.header},
          {"no_header", options.no_header},
          {"columns", options.columns},
          {"drop", options.drop}};
}

}  // namespace haarflow
