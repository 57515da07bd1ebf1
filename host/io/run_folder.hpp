#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <vector>

#include "haarflow/output.hpp"
#include "host/io/atomic_file.hpp"
#include "host/io/record_fields.hpp"
#include "host/io/source_file.hpp"

namespace haarflow {

/// The number of the layout of run.json and of the files beside it.
inline constexpr int kRunFormat = 1;

/// What run.json says, apart from what the folder knows itself.
struct RunRecord {
  RecordFields options;
  std::string backend;
  std::string device;
  std::vector<SourceFile> inputs;
  double seconds = 0;
  RecordFields results;  ///< The command's own keys; "blocks.median" is "median" inside "blocks".
};

struct FileContent {
  std::string name;
  std::string bytes;
};

/// The folder of one run. Until commit() nothing in it changes, and without commit() a folder made for it goes again.
class RunFolder {
 public:
  /// Makes and locks the folder. Throws InvalidArgument if it holds an earlier run and `output.force` is not set, or if
  /// one of the `inputs` of this run would be lost. With `resume`, an earlier run of this command needs no `force`, and
  /// record() is its run.json.
  RunFolder(std::string command, const OutputOptions& output, const std::vector<SourceFile>& inputs,
            bool resume = false);

  /// Locks the folder of a finished run, for extend(). Throws InvalidArgument if it is not one, or is in use.
  explicit RunFolder(const std::filesystem::path& finished);

  const std::filesystem::path& path() const { return place_.path; }
  /// The text of run.json, once the run is committed.
  const std::string& record() const { return record_; }

  /// Whether the run that is resumed had come to its end.
  bool was_complete() const { return was_complete_; }
  /// Takes a file in the folder for one of this run's, whether or not run.json lists it.
  void adopt(const std::string& name);

  /// A new file. Throws InvalidArgument if its name is taken by a file that haarflow did not write.
  AtomicFile& add(const std::string& name);

  /// Puts every file in its place, removes those left from an earlier run, and returns the text of run.json.
  std::string commit(const RunRecord& record) { return publish(record, true); }
  /// The same for a run that goes on: run.json says that it is not complete, and each file is to be added again.
  void checkpoint(const RunRecord& record) { publish(record, false); }

  /// In place of a run: removes the files of the earlier one, and the folder if that empties it.
  void discard();

  /// Writes further files beside those of a committed run, and lists them in run.json. Throws InvalidArgument, and
  /// changes nothing, if a name is taken by a file that run.json does not list.
  void extend(const std::vector<FileContent>& contents);

 private:
  /// The folder itself. On destruction it removes the folders that it made, if they are empty.
  struct Place {
    Place() = default;
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();
    bool make(const std::filesystem::path& folder);
    void lock(const char* way_out);

    std::filesystem::path path;
    std::vector<std::filesystem::path> made;
    int descriptor = -1;
  };

  std::string publish(const RunRecord& record, bool complete);
  std::string write_record(const RunRecord& record, const std::vector<std::string>& files, bool complete) const;

  std::string command_;
  Place place_;
  std::vector<std::string> earlier_;  ///< The files of the run that this one replaces.
  std::list<AtomicFile> files_;
  std::string record_;
  bool was_complete_ = false;
};

}  // namespace haarflow
