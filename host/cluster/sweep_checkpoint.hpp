// The files from which a sweep goes on, and from which a shard is merged. docs/formats.md describes them.
#pragma once

#include <string>
#include <vector>

#include "host/io/run_folder.hpp"
#include "host/whitening/tally.hpp"

namespace haarflow {

inline constexpr int kSweepCheckpointFormat = 1;
inline constexpr const char* kSweepCheckpointName = "checkpoint.safetensors";
/// The numbers behind exact quartiles. Each checkpoint appends its new ones, so that none is written twice.
inline constexpr const char* kValuesName = "checkpoint.values";

/// All that a checkpoint holds beside the tally.
struct SweepState {
  std::string id = {};  ///< The `sweep_id` of run.json.
  TallyPlan plan = TallyPlan();
  std::vector<std::string> labels = {};
  double seconds = 0;
  Index values = 0;  ///< How much of the file of values is in use.
  std::uint32_t values_crc = 0;
  std::uint64_t trajectories_sum = 0;  ///< The array_sum() of the finished trajectories; 0 if the array is not kept.
  std::uint64_t covariances_sum = 0;
};

/// Appends the image's values to `values`, which is null unless quartiles are exact, and counts them in `state`.
void write_sweep_checkpoint(AtomicFile& file, AtomicFile* values, SweepState& state, const TallyImage& image);

struct SweepCheckpoint {
  /// Throws InvalidArgument if it is damaged, of a later format, or not that of the folder's run.json.
  explicit SweepCheckpoint(const RunFolder& folder);

  /// Takes the image. `plan` outlives the tally, and all trajectories must lie within `all`.
  Tally take_tally(ThreadPool& pool, const TallyPlan& plan, Range all);
  [[noreturn]] void refuse(std::string_view fault) const;

  std::filesystem::path path;
  SweepState state;
  TallyImage image;
};

}  // namespace haarflow
