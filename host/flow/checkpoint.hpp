// model.safetensors: a flow, and all that its training needs to go on. docs/flow.md gives the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "host/flow/model.hpp"
#include "host/flow/optimizer.hpp"
#include "host/io/atomic_file.hpp"

namespace haarflow {

inline constexpr const char* kCheckpointName = "model.safetensors";
inline constexpr int kCheckpointFormat = 1;

/// A run after some steps. Its place in the data and its noise follow from their count.
struct TrainingState {
  AdamState adam;
  std::vector<float> parameters;  ///< After the last step.
  std::vector<double> losses;     ///< Of each step.
  std::vector<double> rates;      ///< Of each step.
  /// The validation loss at the start and after each epoch; empty without rows for it.
  std::vector<double> epoch_losses;
  std::vector<float> best_parameters;  ///< Where that was least; empty if the run keeps its last model.
};

struct Checkpoint {
  Flow::Parts flow;
  TrainingState state;
};

/// What a run must share with another to go on from it: options, and the fingerprints of data.
using Identity = std::map<std::string, std::string>;

/// The same checkpoint gives the same bytes.
void write_checkpoint(AtomicFile& file, const Checkpoint& checkpoint, const Identity& identity,
                      bool is_finished = true);

/// Throws InvalidArgument for a file that is cut, damaged, foreign or from a later release.
std::pair<Checkpoint, Identity> read_checkpoint(const std::filesystem::path& path);

}  // namespace haarflow
