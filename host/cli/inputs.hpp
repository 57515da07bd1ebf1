// INPUT on the command line.
#pragma once

#include <optional>
#include <string>

#include "haarflow/inputs.hpp"
#include "host/cli/parser.hpp"

namespace haarflow::cli {

/// At most one of the paths is set; without any, the families are the input.
struct InputArguments {
  FamilyOptions families;
  std::optional<std::string> spectra;
  std::optional<std::string> covariance;
  std::optional<std::string> data;
  FileOptions file_options;
};

void add_inputs(Parser& parser, InputArguments& input,
                const std::string& families_title = "Input: the paper's families, unless a file is given");

/// How a table is read, and which of its columns.
void add_text_options(Parser& parser, FileOptions& file);

/// An option that would have no effect is a mistake, and is refused.
void check_one_input(const Parser& parser);

Inputs load_inputs(const InputArguments& input, std::uint64_t seed, Device& device, const Monitor& monitor);

}  // namespace haarflow::cli
