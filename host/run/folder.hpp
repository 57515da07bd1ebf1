// A run folder: its lock, its files, and the replacement of an earlier run.
#pragma once

#include "host/formats/writer.hpp"
#include "host/run/record.hpp"

namespace haarflow {

/// True for a dangling link too.
bool is_taken(const std::filesystem::path& path);

/// A folder in which no other run may write. Its locks end with the process, however that ends. On destruction it
/// removes the folders that it made, if they are empty.
class LockedFolder {
 public:
  LockedFolder() = default;
  LockedFolder(const LockedFolder&) = delete;
  LockedFolder& operator=(const LockedFolder&) = delete;
  ~LockedFolder();

  const std::filesystem::path& path() const { return path_; }

  /// Returns false if the folder was there already.
  bool make(const std::filesystem::path& folder);
  /// Throws InvalidArgument, ending in `way_out`, if another run has the folder.
  void lock(const std::filesystem::path& folder, const char* way_out);
  /// NFS shows other machines the lock of a file, but not that of a folder. This adds such a file, for a long run.
  void lock_across_machines();
  /// Makes the names that files have been given outlast a loss of power.
  void flush() const;
  /// The folder is then removed on destruction, if it is empty.
  void disown() { made_.push_back(path_); }

 private:
  void lock_file(int flags);
  [[noreturn]] void refuse();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> made_;
  const char* way_out_ = "";
  int descriptor_ = -1;
  int file_ = -1;
};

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
  /// Commits work(), puts it in its place, and returns the text of run.json.
  std::string commit(const RunRecord& record);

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
