// One network of a study, in a folder of its own: a run of write_flow(), and beside it the scores and samples. Nothing
// here depends on another network.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "host/study/plan.hpp"

namespace haarflow {

struct Scores {
  bool diverged() const { return dim == 0; }

  StudyRow row;
  Index dim = 0;                     ///< The columns that the network models.
  std::vector<double> samples = {};  ///< For images: (kStudySamples, 28, 28).
};

class NetworkFolder {
 public:
  NetworkFolder(const std::filesystem::path& study, NetworkId id)
      : id_(std::move(id)), path_(study / id_.folder_name()) {}

  /// What finish() wrote for this study, without loading the model. Nothing if that is missing or damaged.
  std::optional<Scores> saved_scores(const StudyOutline& study) const;
  /// By its last checkpoint.
  Index steps_taken(const StudyPlan& plan) const;

  /// Trains from the last checkpoint on, scores, and saves the scores. Divergence is a warning.
  Scores finish(Device& device, const StudyPlan& plan, const Monitor& monitor) const;

  /// Copies the files that haarflow wrote into a study that does not have this network.
  void copy_to(const std::filesystem::path& study) const;
  /// Throws InvalidArgument if one of those files is among the `inputs`, or the folder is foreign or in use.
  void check_removable(const std::vector<SourceFile>& inputs) const;
  /// After that check, removes those files, and the folder if that empties it.
  void discard(const std::vector<SourceFile>& inputs) const;

 private:
  Scores score(Device& device, const StudyPlan& plan, const Flow& flow, const Monitor& monitor) const;
  void save(const StudyPlan& plan, const Scores& scores) const;

  NetworkId id_;
  std::filesystem::path path_;
};

/// The networks that have a folder in `study`, finished or not.
std::vector<NetworkId> networks_in(const std::filesystem::path& study);
/// Discards each of those.
void remove_networks(const std::filesystem::path& study, const std::vector<SourceFile>& inputs);

}  // namespace haarflow
