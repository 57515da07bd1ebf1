#include "host/cli/inputs.hpp"

#include "host/cli/launcher.hpp"

namespace haarflow::cli {

void add_inputs(Parser& parser, InputArguments& input, const std::string& families_title) {
  parser.section(families_title);
  FamilyOptions& families = input.families;
  parser.list("--family", "NAME", families.family, "Any of one, all-but-one, halves, uniform, log-uniform [all]");
  parser.number("--dim", families.dim, "The dimension D, from 2 to 8192");
  parser.number("--vary", families.vary, "Spectra in each family");
  parser.number("--vmax", families.vmax, "The varied eigenvalue runs from 1/vmax to vmax");
  parser.number("--epsilon", families.epsilon, "Parts equal eigenvalues by this share");

  parser.section("Input: one file (text, .npy or IDX; gzipped or not; - is standard input)");
  parser.text("--spectra", "FILE", input.spectra, "One spectrum a row; a single column is one spectrum");
  parser.text("--covariance", "FILE", input.covariance, "One D x D matrix, or shape (N, D, D)");
  parser.text("--data", "FILE", input.data, "One sample a row; further axes are flattened");
  parser.flag("--standardize", input.file_options.standardize, "Scale each coordinate to unit variance");
  parser.number("--noise", input.file_options.noise, "Then add the square of this to the diagonal");
  add_text_options(parser, input.file_options);
}

void add_text_options(Parser& parser, FileOptions& file) {
  parser.list("--columns", "C,...", file.columns, "Read only these columns: names, or numbers from 1");
  parser.list("--drop", "C,...", file.drop, "Leave out these columns");
  parser.text("--delimiter", "C", file.delimiter, "',', ';', '|', tab or space [told from the text]");
  parser.text("--decimal", "C", file.decimal, "'.' or ',' [told from the text]");
  parser.flag("--header", file.header, "The table's first row holds names, even if they are numbers");
  parser.flag("--no-header", file.no_header, "The table's first row is data");
}

void check_one_input(const Parser& parser) {
  const char* file = nullptr;
  for (const char* name : {"--spectra", "--covariance", "--data"}) {
    if (!parser.given(name)) continue;
    if (file) throw InvalidArgument(fmt::format("{} and {} are two inputs; give one", file, name));
    file = name;
  }
  for (const char* name : {"--family", "--dim", "--vary", "--vmax", "--epsilon"}) {
    if (file && parser.given(name)) {
      throw InvalidArgument(fmt::format("{} sets up the built-in families, so it cannot go with {}", name, file));
    }
  }
  for (const char* name :
       {"--standardize", "--noise", "--columns", "--drop", "--delimiter", "--decimal", "--header", "--no-header"}) {
    if (!file && parser.given(name)) throw InvalidArgument(fmt::format("{} needs an input file, such as --data", name));
  }
}

Inputs load_inputs(const InputArguments& input, std::uint64_t seed, Device& device, const Monitor& monitor) {
  if (world() != nullptr && (input.spectra == "-" || input.covariance == "-" || input.data == "-")) {
    throw InvalidArgument("only rank 0 has standard input, and each rank must read the input; give a file");
  }
  if (input.spectra) return Inputs::read_spectra(*input.spectra, input.file_options, monitor);
  if (input.covariance) return Inputs::read_covariances(*input.covariance, input.file_options, monitor);
  if (input.data) return Inputs::read_data(device, *input.data, input.file_options, monitor);
  FamilyOptions families = input.families;
  families.seed = seed;
  return Inputs::families(families);
}

}  // namespace haarflow::cli
