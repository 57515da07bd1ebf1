#include "host/run/folder.hpp"
#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cerrno>
#include <ctime>

namespace haarflow {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockName = ".haarflow-lock";

/// Any other failure means a file system without locks.
bool is_held_by_another(int descriptor) { return flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; }

using Fault = FoundRecord::Fault;

[[noreturn]] void refuse_foreign(const fs::path& path) {
  reject("{} is not from a haarflow run, so not even ⟨force⟩ replaces it; move it or choose another ⟨out⟩",
         path.string());
}

[[noreturn]] void refuse_format(const fs::path& folder) {
  reject("{} is not in format {}, which this version reads; use the version that wrote it", folder.string(),
         kRunFormat);
}

bool has_checkpoint(const RunHeader& header) {
  // Without files of its own, its parts hold the checkpoints.
  return !header.complete && (header.files.empty() || std::ranges::any_of(header.files, [](auto& name) {
                                return name.ends_with(".safetensors");
                              }));
}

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

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

LockedFolder::~LockedFolder() {
  if (file_ >= 0) {
    unlink((path_ / kLockName).c_str());
    close(file_);
  }
  std::for_each(made_.rbegin(), made_.rend(), [](const fs::path& folder) { rmdir(folder.c_str()); });
  if (descriptor_ >= 0) close(descriptor_);
}

bool LockedFolder::make(const fs::path& folder) {
  fs::path partial;
  bool is_new = false;
  for (const fs::path& part : folder) {
    partial /= part;
    std::error_code error;
    if (is_taken(partial) && !fs::is_directory(partial, error)) {
      reject("⟨out⟩ must be a folder, but {} is a file", partial.string());
    }
    is_new = fs::create_directory(partial, error);
    if (is_new) made_.push_back(partial);
    if (error) fail_with("cannot make the folder {}: {}; choose another ⟨out⟩", partial.string(), error.message());
  }
  return is_new;
}

void LockedFolder::refuse() {
  made_.clear();
  reject("another run is writing to {}; {}", path_.string(), way_out_);
}

void LockedFolder::lock(const fs::path& folder, const char* way_out) {
  path_ = folder;
  way_out_ = way_out;
  descriptor_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (is_held_by_another(descriptor_)) refuse();
  lock_file(0);
}

void LockedFolder::lock_across_machines() {
  if (file_ < 0) lock_file(O_CREAT);
}

void LockedFolder::lock_file(int flags) {
  const fs::path path = path_ / kLockName;
  const int file = open(path.c_str(), flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
  if (file < 0) return;
  // A file that has lost its name was another run's a moment ago.
  struct stat state{};
  if (is_held_by_another(file) || (fstat(file, &state) == 0 && state.st_nlink == 0)) {
    close(file);
    refuse();
  }
  file_ = file;
}

void LockedFolder::flush() const { fsync(descriptor_); }

RunFolder::RunFolder(std::string command, const OutputOptions& output, const std::vector<SourceFile>& inputs,
                     bool resume)
    : command_(std::move(command)) {
  fs::path folder = output.out;
  if (folder.empty()) {
    std::string name = fmt::format("runs/{}-{:%Y%m%d-%H%M%S}", command_, fmt::gmtime(std::time(nullptr)));
    std::ranges::replace(name, ' ', '-');
    folder = name;
    for (int number = 2; !place_.make(folder); ++number) folder = fmt::format("{}-{}", name, number);
  } else {
    place_.make(folder);
  }
  place_.lock(folder, kAnotherOut);

  if (!is_taken(folder / kRecordName)) return;
  FoundRecord earlier = find_record(folder / kRecordName);
  if (resume && earlier.fault == Fault::kNotJson) {
    reject("{} is damaged, or is not JSON; restore it from a copy, or choose another ⟨out⟩",
           (folder / kRecordName).string());
  }
  if (earlier.text.empty()) refuse_foreign(folder / kRecordName);
  const bool is_same_command = earlier.header.command == command_;
  if (resume && is_same_command) {
    if (earlier.fault == Fault::kFormat) refuse_format(folder);
    record_ = std::move(earlier.text);
    was_complete_ = earlier.header.complete;
  } else if (!output.force) {
    const bool can_resume = is_same_command && has_checkpoint(earlier.header);
    reject("{} holds an earlier run{} ⟨force⟩ to replace it, or choose another ⟨out⟩", folder.string(),
           can_resume ? " that is not finished; add ⟨resume⟩ to go on with it, or" : "; add");
  }
  listed_ = std::move(earlier.header.files);
  for (const std::string& name : listed_) {
    for (const SourceFile& input : inputs) {
      if (std::error_code ignored; fs::equivalent(input.path, folder / name, ignored)) {
        reject("{} is an input of this run, and ⟨force⟩ would replace it; choose another ⟨out⟩", input.path);
      }
    }
  }
}

RunFolder::RunFolder(const fs::path& finished) {
  const auto refuse = [&](std::string_view fault, std::string_view way_out) {
    reject("{} {}; {}", finished.string(), fault, way_out);
  };
  constexpr const char* kGiveARun = "give the folder that a haarflow run wrote";
  constexpr const char* kRunAgain = "run its command again";
  if (!is_taken(finished)) refuse("does not exist", kGiveARun);
  if (std::error_code ignored; !fs::is_directory(finished, ignored)) refuse("is not a folder", kGiveARun);
  place_.lock(finished, "try again when it has ended");
  if (access((finished / kRecordName).c_str(), R_OK) != 0) {
    refuse(errno == ENOENT ? "has no run.json" : "has a run.json that cannot be read", kGiveARun);
  }
  FoundRecord found = find_record(finished / kRecordName);
  if (found.fault == Fault::kNotJson) refuse("has a run.json that is damaged, or is not JSON", kRunAgain);
  if (found.fault == Fault::kForeign) refuse("has a run.json that haarflow did not write", kGiveARun);
  if (found.fault == Fault::kFormat) refuse_format(finished);
  if (found.fault == Fault::kFileList) {
    refuse("has a run.json whose list of files is damaged: it may hold only plain names", kRunAgain);
  }
  if (!found.header.complete) {
    refuse("holds a run that is not complete",
           has_checkpoint(found.header) ? "run its command again with ⟨resume⟩" : kRunAgain);
  }
  command_ = std::move(found.header.command);
  listed_ = std::move(found.header.files);
  record_ = std::move(found.text);
}

void RunFolder::reload() {
  place_.flush();
  FoundRecord found = find_record(path() / kRecordName);
  listed_ = std::move(found.header.files);
  record_ = std::move(found.text);
}

bool RunFolder::has(const std::string& name) const {
  return std::ranges::count(listed_, name) > 0 && is_taken(path() / name);
}

void RunFolder::adopt(const std::string& name) {
  if (std::ranges::count(listed_, name) == 0) listed_.push_back(name);
}

void RunFolder::remove(const std::string& name) {
  if (has(name)) unlink((path() / name).c_str());
}

void RunFolder::claim(const std::string& name) const {
  if (is_taken(path() / name) && !has(name)) refuse_foreign(path() / name);
  if (home_ != nullptr) home_->claim(name);
}

AtomicFile& RunFolder::add(const std::string& name) {
  claim(name);
  return files_.emplace_back(path() / name);
}

AtomicFile& RunFolder::add_growing(const std::string& name, AtomicFile::Start start) {
  claim(name);
  return growing_.emplace_back(path() / name, kAnotherOut, start);
}

void RunFolder::keep(AtomicFile& growing, const std::string& name) {
  growing.rename_at_commit(path() / name);
  files_.splice(files_.end(), growing_,
                std::ranges::find_if(growing_, [&](AtomicFile& file) { return &file == &growing; }));
}

void RunFolder::checkpoint(const RunRecord& record) {
  place_.lock_across_machines();
  publish(record, false);
}

std::string RunFolder::publish(const RunRecord& record, bool complete) {
  if (complete) growing_.clear();
  std::vector<AtomicFile*> files;
  for (auto* list : {&growing_, &files_}) {
    for (AtomicFile& file : *list) files.push_back(&file);
  }
  std::vector<std::string> names;
  std::vector<std::string> stale = listed_;
  for (AtomicFile* file : files) {
    file->flush();
    names.push_back(file->path().filename());
    std::erase(stale, names.back());
  }
  const bool is_own = !record_.empty();
  // A run that was to replace the earlier one has no leave to replace this one.
  if (const fs::path waiting = path() / kReplacementName; !is_own && is_taken(waiting / kRecordName)) {
    RunFolder(command_, {waiting, true}, {}).discard();
  }
  const auto list = [&](const std::vector<std::string>& more, bool is_complete) {
    RunHeader header = {command_, (home_ != nullptr ? home_ : this)->path().string(), names, is_complete};
    header.files.insert(header.files.end(), more.begin(), more.end());
    if (std::string text = record_text(header, record); text != record_) write_record(std::move(text));
  };
  // While files of two runs may stand side by side, run.json says so, and lists them all.
  list(stale, false);
  for (AtomicFile* file : files) file->commit();
  if (!stale.empty()) {
    // The run's own checkpoint stays until run.json says that it is no longer needed.
    if (is_own) list(stale, complete);
    place_.flush();
  }
  for (const std::string& name : stale) unlink((path() / name).c_str());
  files_.clear();
  listed_ = names;
  list({}, complete);
  return record_;
}

void RunFolder::discard() {
  for (const std::string& name : listed_) unlink((path() / name).c_str());
  listed_.clear();
  unlink((path() / kRecordName).c_str());
  place_.disown();
}

void RunFolder::extend(const std::vector<FileContent>& contents) {
  constexpr const char* kUseACopy = "copy the folder to where you can write";
  std::vector<std::string> names = listed_;
  std::list<AtomicFile> files;
  for (const auto& [name, bytes] : contents) {
    const fs::path place = path() / name;
    const bool listed = std::ranges::count(names, name) > 0;
    if (std::error_code ignored; listed ? fs::is_directory(place, ignored) : is_taken(place)) {
      reject("{} is not from this run, so it is not replaced; move it", place.string());
    }
    if (!listed) names.push_back(name);
    files.emplace_back(place, kUseACopy).append(bytes);
  }
  for (AtomicFile& file : files) file.flush();
  // The list comes first, so that a process that dies here leaves no file that would later pass for a stranger's.
  if (names != listed_) write_record(with_files(record_, names), kUseACopy);
  listed_ = std::move(names);
  for (AtomicFile& file : files) file.commit();
}

void RunFolder::write_record(std::string text, const char* way_out) {
  AtomicFile file(path() / kRecordName, way_out);
  file.append(text);
  file.commit();
  record_ = std::move(text);
}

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
  note(monitor, "{} keeps its earlier run until this one is finished", printable(folder_->path().string()));
}

std::string JobFolder::commit(const RunRecord& record) {
  work().commit(record);
  if (!replacement_) return folder_->record();
  replacement_.reset();
  promote(folder_->path());
  folder_->reload();
  return folder_->record();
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
    fail_with(
        "cannot move the finished run from {} into its place: {}; mend that, and run the same command with ⟨resume⟩",
        printable((folder / kReplacementName).string()), error.code().message());
  }
}

}  // namespace haarflow
