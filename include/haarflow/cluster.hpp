// Long runs: checkpoints, shards for job arrays, and processes that share one run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/inputs.hpp"
#include "haarflow/monitor.hpp"
#include "haarflow/output.hpp"

namespace haarflow {

/// Part `index` of `count`, from 0: some of a sweep's rotations, or of a study's networks.
struct Shard {
  std::int64_t index = 0;
  std::int64_t count = 1;
};

/// Processes that make the same call together, such as those of an MPI communicator. The library itself links no MPI.
///
/// Rank 0 writes the folder and returns the result; the others return an empty one. If one is cancelled, all throw
/// Cancelled. If one throws anything else, the others would wait for ever, so the caller must end them (MPI_Abort).
/// These functions are called on the calling thread only.
class HAARFLOW_API Ranks {
 public:
  virtual ~Ranks() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Messages between two ranks keep their order, and may have any length. It may wait until this one is received.
  virtual void send(int to, std::string_view message) = 0;
  /// Waits for the next message of that rank.
  virtual std::string receive(int from) = 0;
  /// Whether that rank has sent one. It does not wait.
  virtual bool has_message(int from) = 0;
};

/// How a sweep or a study is carried out. None of it changes a trajectory or a network.
struct JobOptions {
  std::optional<Shard> shard = {};  ///< Do only this part, for merge().
  /// Go on from the folder's checkpoint, start if there is none, and do nothing if the run is finished. A sweep may ask
  /// for more rotations, a lower target, or other quantiles and histograms. Other options or inputs than the folder's
  /// throw InvalidArgument, but a `stop` or `grouped` that is not set is the folder's. A study always goes on.
  bool resume = false;
  /// Between checkpoints, at least. By default 5 for a sweep, or more if its statistics are large, and 30 for a study.
  std::optional<double> checkpoint_seconds = {};
  Ranks* ranks = nullptr;

  Fields fields() {
    return {{"shard", &shard, "Do only part I of N, counted from 0, for `haarflow merge`"},
            {"resume", &resume,
             "Go on from the checkpoint, or start; a finished sweep goes on to more rotations or a lower target"},
            {"checkpoint_seconds", &checkpoint_seconds, "Between checkpoints [5 for a sweep, 30 for a study]"}};
  }
};

/// `options`, such that `data` gives the rows and columns that the run in `folder` began with. Without a folder it is
/// the latest unfinished sweep of that file under runs/. If there is no such run, they stay as they are.
HAARFLOW_API FileOptions options_to_resume(FileOptions options, const std::filesystem::path& data,
                                           const std::filesystem::path& folder);

struct MergeRun {
  std::filesystem::path folder;
  std::string run_json;  ///< The text of the folder's run.json.
};

/// Joins the folders of all the shards of a sweep, a grid or a study, given in any order, into the folder that one run
/// would have written; by default a new one under runs/. They stay as they are. Throws InvalidArgument, naming them,
/// for shards that are missing, repeated, unfinished, damaged, or from other options or inputs.
HAARFLOW_API MergeRun merge(const std::vector<std::filesystem::path>& shards, const OutputOptions& output = {},
                            const Monitor& monitor = {});

}  // namespace haarflow
