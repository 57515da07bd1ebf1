#pragma once

#include <functional>
#include <optional>

#include "haarflow/monitor.hpp"
#include "host/io/run_folder.hpp"

namespace haarflow {

/// The folder of a run that writes before its end. If it holds a run that --force is to replace, the new one works in a
/// folder inside, and takes the other's place only once it is finished. So no failure or signal costs a result.
class JobFolder {
 public:
  struct Hooks {
    /// Whether this text of a run.json is of the run that is to go on.
    std::function<bool(const std::string& record)> is_same = {};
    /// Removes what a run has in this folder beside the files that run.json lists.
    std::function<void(const std::filesystem::path& folder)> remove_parts = {};
  };

  /// As RunFolder's. With `resume`, it goes on with an unfinished replacement, if that is the same run.
  JobFolder(const std::string& command, const OutputOptions& output, std::vector<SourceFile> inputs, bool resume,
            Hooks hooks);

  /// Where checkpoints and results are added.
  RunFolder& work() { return replacement_ ? *replacement_ : *folder_; }
  /// That of `output.out`.
  RunFolder& home() { return *folder_; }
  bool is_replacing() const { return replacement_.has_value(); }

  /// Starts a new run, once nothing is left to refuse. work() is then a folder without a run.
  void begin(const Monitor& monitor);
  /// Commits work(), puts it in its place, and returns home().
  RunFolder& commit(const RunRecord& record);

 private:
  void open_replacement(bool resume);
  void promote(const std::filesystem::path& folder) const;

  std::string command_;
  std::vector<SourceFile> inputs_;
  Hooks hooks_;
  std::optional<RunFolder> folder_;
  std::optional<RunFolder> replacement_;
};

}  // namespace haarflow
