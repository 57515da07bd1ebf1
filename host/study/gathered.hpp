// The results of a study's finished networks, and the files that hold them all.
#pragma once

#include <map>

#include "host/io/run_folder.hpp"
#include "host/study/network_folder.hpp"

namespace haarflow {

class Gathered {
 public:
  explicit Gathered(StudyOutline outline) : outline_(std::move(outline)) {}

  void add(Scores scores);
  /// Every finished network in the folder, whether the plan lists it or not.
  void add_saved(const std::filesystem::path& study);
  bool has(const NetworkId& id) const { return scores_.contains(id); }

  /// All but `trained` and `seconds`.
  Study result() const;
  /// Warns if some networks model fewer columns than others.
  void check_dims(const Monitor& monitor) const;
  /// Adds study.csv and, for images, samples.npy.
  void add_files(RunFolder& folder) const;

 private:
  StudyOutline outline_;
  std::map<NetworkId, Scores> scores_;  ///< Without their samples.
  /// Under the id of each run 0, the first run that did not diverge, if there is one.
  std::map<NetworkId, Scores> shown_;
};

}  // namespace haarflow
