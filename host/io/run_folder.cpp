#include "host/io/run_folder.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "haarflow/error.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;
using Fault = FoundRecord::Fault;

[[noreturn]] void refuse_foreign(const fs::path& path) {
  throw InvalidArgument(
      fmt::format("{} is not from a haarflow run, so not even --force replaces it; move it or choose another --out",
                  path.string()));
}

[[noreturn]] void refuse_format(const fs::path& folder) {
  throw InvalidArgument(fmt::format("{} is not in format {}, which this version reads; use the version that wrote it",
                                    folder.string(), kRunFormat));
}

bool has_checkpoint(const RunHeader& header) {
  return !header.complete &&
         std::ranges::any_of(header.files, [](auto& name) { return name.ends_with(".safetensors"); });
}

}  // namespace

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
    throw InvalidArgument(fmt::format("{} is damaged, or is not JSON; restore it from a copy, or choose another --out",
                                      (folder / kRecordName).string()));
  }
  if (earlier.text.empty()) refuse_foreign(folder / kRecordName);
  const bool is_same_command = earlier.header.command == command_;
  if (resume && is_same_command) {
    if (earlier.fault == Fault::kFormat) refuse_format(folder);
    record_ = std::move(earlier.text);
    was_complete_ = earlier.header.complete;
  } else if (!output.force) {
    const bool can_resume = is_same_command && has_checkpoint(earlier.header);
    throw InvalidArgument(
        fmt::format("{} holds an earlier run{} --force to replace it, or choose another --out", folder.string(),
                    can_resume ? " that is not finished; add --resume to go on with it, or" : "; add"));
  }
  listed_ = std::move(earlier.header.files);
  for (const std::string& name : listed_) {
    for (const SourceFile& input : inputs) {
      if (std::error_code ignored; fs::equivalent(input.path, folder / name, ignored)) {
        throw InvalidArgument(
            fmt::format("{} is an input of this run, and --force would replace it; choose another --out", input.path));
      }
    }
  }
}

RunFolder::RunFolder(const fs::path& finished) {
  const auto refuse = [&](std::string_view fault, std::string_view way_out) {
    throw InvalidArgument(fmt::format("{} {}; {}", finished.string(), fault, way_out));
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
           has_checkpoint(found.header) ? "run its command again with --resume" : kRunAgain);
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
      throw InvalidArgument(fmt::format("{} is not from this run, so it is not replaced; move it", place.string()));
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

}  // namespace haarflow
