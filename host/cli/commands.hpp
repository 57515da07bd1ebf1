// What each command was asked to do. arguments.cpp fills these in; one file for each command carries it out.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "haarflow/haarflow.hpp"

namespace haarflow::cli {

inline constexpr std::array<std::string_view, 3> kCommands = {"sweep", "haar", "devices"};

struct CommonArguments {
  DeviceOptions device;
  OutputOptions output;
  std::uint64_t seed = 0;
  bool json = false;
  bool quiet = false;
};

/// At most one of the paths is set; without any, the families are the input.
struct InputArguments {
  FamilyOptions families;
  std::optional<std::string> spectra;
  std::optional<std::string> covariance;
  std::optional<std::string> data;
  FileOptions file_options;
};

struct SweepCommand {
  CommonArguments common;
  InputArguments input;
  SweepOptions options;
  std::optional<std::string> rotation_file;
  // What the user set, where a rotation file would otherwise decide.
  bool layers_given = false;
  bool rotations_given = false;
  bool group_given = false;
};

struct HaarCommand {
  CommonArguments common;
  HaarOptions options;
};

struct DevicesCommand {
  CommonArguments common;
};

/// --help or --version.
struct PrintCommand {
  std::string text;
};

using Command = std::variant<PrintCommand, SweepCommand, HaarCommand, DevicesCommand>;

/// `words` follow the program's name. Throws InvalidArgument for bad usage.
Command parse_arguments(std::span<const std::string> words);

// Each returns what goes to standard output.
std::string run(const SweepCommand& command);
std::string run(const HaarCommand& command);
std::string run(const DevicesCommand& command);
inline std::string run(const PrintCommand& command) { return command.text; }

}  // namespace haarflow::cli
