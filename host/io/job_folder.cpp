#include "host/io/job_folder.hpp"

#include <fmt/format.h>

#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

/// Each run.json goes last.
void move_content(const fs::path& from, const fs::path& to) {
  if (!is_taken(to)) fs::create_directory(to);
  std::vector<fs::path> entries(fs::directory_iterator(from), fs::directory_iterator{});
  std::erase(entries, from / kRecordName);
  if (is_taken(from / kRecordName)) entries.push_back(from / kRecordName);
  for (const fs::path& entry : entries) {
    if (entry.filename().string().starts_with(".haarflow-")) {  // A killed process's lock or temporary file.
      fs::remove(entry);
    } else if (fs::is_directory(fs::symlink_status(entry))) {
      move_content(entry, to / entry.filename());
    } else {
      fs::rename(entry, to / entry.filename());
    }
  }
  fs::remove(from);
}

}  // namespace

JobFolder::JobFolder(const std::string& command, const OutputOptions& output, std::vector<SourceFile> inputs,
                     bool resume, Hooks hooks)
    : command_(command), inputs_(std::move(inputs)), hooks_(std::move(hooks)) {
  const FoundRecord waiting =
      output.out.empty() ? FoundRecord() : find_record(output.out / kReplacementName / kRecordName);
  const bool is_ours = waiting.fault == FoundRecord::Fault::kNone && waiting.header.command == command;
  if (is_ours && waiting.header.complete && (resume || output.force)) {  // It died as it took its place.
    LockedFolder lock;
    lock.lock(output.out, kAnotherOut);
    promote(output.out);
  }
  const bool goes_on = is_ours && !waiting.header.complete && resume && hooks_.is_same(waiting.text);
  // The call that began the replacement had --force.
  folder_.emplace(command, OutputOptions{output.out, output.force || goes_on}, inputs_, resume && !goes_on);
  if (goes_on) open_replacement(true);
}

void JobFolder::open_replacement(bool resume) {
  replacement_.emplace(command_, OutputOptions{folder_->path() / kReplacementName, true}, inputs_, resume);
  replacement_->stand_in_for(*folder_);
}

void JobFolder::begin(const Monitor& monitor) {
  if (!is_taken(folder_->path() / kRecordName)) return;
  open_replacement(false);
  if (hooks_.remove_parts) hooks_.remove_parts(replacement_->path());
  replacement_->discard();
  note(monitor,
       fmt::format("{} keeps its earlier run until this one is finished", printable(folder_->path().string())));
}

RunFolder& JobFolder::commit(const RunRecord& record) {
  work().commit(record);
  if (!replacement_) return *folder_;
  replacement_.reset();
  promote(folder_->path());
  folder_->reload();
  return *folder_;
}

// The old run.json goes after its files, and the new one comes after its own. So whichever step a process dies at, the
// next can do all this again.
void JobFolder::promote(const fs::path& folder) const {
  try {
    if (is_taken(folder / kRecordName)) {
      if (hooks_.remove_parts) hooks_.remove_parts(folder);
      std::error_code ignored;
      for (const std::string& name : find_record(folder / kRecordName).header.files) fs::remove(folder / name, ignored);
      fs::remove(folder / kRecordName);
    }
    move_content(folder / kReplacementName, folder);
  } catch (const fs::filesystem_error& error) {
    throw RuntimeFailure(
        fmt::format("cannot move the finished run from {} into its place: {}; mend that, and run the "
                    "same command with --resume",
                    printable((folder / kReplacementName).string()), error.code().message()));
  }
}

}  // namespace haarflow
