#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <vector>

#include "haarflow/output.hpp"
#include "host/io/atomic_file.hpp"
#include "host/io/locked_folder.hpp"
#include "host/io/run_record.hpp"

namespace haarflow {

struct FileContent {
  std::string name;
  std::string bytes;
};

/// The folder of one run. Until checkpoint() or commit() nothing in it changes, and a folder made for it goes again.
class RunFolder {
 public:
  /// Makes and locks the folder. Throws InvalidArgument if it holds an earlier run and `output.force` is not set, or if
  /// one of the `inputs` of this run would be lost. With `resume`, an earlier run of this command needs no `force`, and
  /// record() is its run.json.
  RunFolder(std::string command, const OutputOptions& output, const std::vector<SourceFile>& inputs,
            bool resume = false);

  /// Locks the folder of a finished run, for extend(). Throws InvalidArgument if it is not one, or is in use.
  explicit RunFolder(const std::filesystem::path& finished);

  const std::filesystem::path& path() const { return place_.path(); }
  const std::string& command() const { return command_; }
  /// The text of run.json, once the run is committed.
  const std::string& record() const { return record_; }
  /// For a run that will take checkpoints; the first does it too.
  void lock_across_machines() { place_.lock_across_machines(); }
  /// Its files will move to `home`, so their names must be free there too.
  void stand_in_for(const RunFolder& home) { home_ = &home; }
  /// After a finished run has moved in.
  void reload();

  /// Whether the run that is resumed had come to its end.
  bool was_complete() const { return was_complete_; }
  /// Whether run.json lists this file, and it is there.
  bool has(const std::string& name) const;
  /// Takes a file in the folder for one of this run's, whether or not run.json lists it.
  void adopt(const std::string& name);
  /// Removes a file that run.json lists.
  void remove(const std::string& name);

  /// Throws InvalidArgument if the name is taken by a file that haarflow did not write.
  void claim(const std::string& name) const;
  /// A new file, whose name it claims.
  AtomicFile& add(const std::string& name);
  /// The same for a file that is written on from checkpoint to checkpoint, or that an earlier run has left so. Unless
  /// keep() takes it, it goes at commit().
  AtomicFile& add_growing(const std::string& name, AtomicFile::Start start);
  /// Makes a growing file one of those that are added, under a name that is claimed.
  void keep(AtomicFile& growing, const std::string& name);

  /// Puts every file in its place, removes those left from an earlier run, and returns the text of run.json.
  std::string commit(const RunRecord& record) { return publish(record, true); }
  /// The same for a run that goes on: run.json says that it is not complete, and each file but the growing ones is to
  /// be added again. Those reach the disk first, and another thread may write to them meanwhile.
  void checkpoint(const RunRecord& record);

  /// In place of a run: removes the files of the earlier one, and at the end the folder if that empties it.
  void discard();

  /// Writes further files beside those of a committed run, and lists them in run.json. Throws InvalidArgument, and
  /// changes nothing, if a name is taken by a file that run.json does not list.
  void extend(const std::vector<FileContent>& contents);

 private:
  std::string publish(const RunRecord& record, bool complete);
  void write_record(std::string text, const char* way_out = kAnotherOut);

  std::string command_;
  LockedFolder place_;
  const RunFolder* home_ = nullptr;
  std::vector<std::string> listed_;  ///< By run.json.
  std::list<AtomicFile> growing_;
  std::list<AtomicFile> files_;
  std::string record_;
  bool was_complete_ = false;
};

inline constexpr const char* kRecordName = "run.json";
/// Where a run works while the one that it is to replace still stands.
inline constexpr const char* kReplacementName = "replacement.part";

}  // namespace haarflow
