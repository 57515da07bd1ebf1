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
  NetworkFolder(const StudyPlan& plan, const std::filesystem::path& study, NetworkId id)
      : plan_(plan), id_(std::move(id)), path_(study / id_.folder_name()) {}

  /// What finish() wrote for this study, without loading the model. Nothing if that is missing or damaged.
  std::optional<Scores> saved_scores() const;
  /// By its last checkpoint.
  Index steps_taken() const;

  /// Trains from the last checkpoint on, scores, and saves the scores. Divergence is a warning.
  Scores finish(Device& device, const Monitor& monitor) const;

  /// Removes the files that haarflow wrote, and the folder if that empties it.
  void discard() const;

 private:
  Scores score(Device& device, const Flow& flow, const Monitor& monitor) const;
  void save(const Scores& scores) const;

  const StudyPlan& plan_;
  NetworkId id_;
  std::filesystem::path path_;
};

/// The networks that have a folder in `study`, finished or not.
std::vector<NetworkId> networks_in(const std::filesystem::path& study);

}  // namespace haarflow
