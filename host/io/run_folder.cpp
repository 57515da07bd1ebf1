#include "host/io/run_folder.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>

#include "haarflow/device.hpp"
#include "haarflow/error.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kRecordName = "run.json";

/// True for a dangling link too.
bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

[[noreturn]] void refuse_foreign(const fs::path& path) {
  throw InvalidArgument(
      fmt::format("{} is not from a haarflow run, so not even --force replaces it; move it or choose another --out",
                  path.string()));
}

/// Not an object if the file cannot be read, is not JSON, or is far larger or deeper than any record.
Json read_record(const fs::path& path) {
  constexpr std::uintmax_t kMostBytes = 16 << 20;
  constexpr int kDeepest = 16;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || fs::file_size(path, ignored) > kMostBytes) return {};
  bool too_deep = false;
  const auto watch = [&](int depth, Json::parse_event_t, Json&) { return !(too_deep |= depth > kDeepest); };
  Json record = Json::parse(std::ifstream(path), watch, false);
  return too_deep ? Json() : record;
}

std::string text_of(const Json& record) { return record.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

void replace_record(const fs::path& folder, const std::string& text, const char* way_out) {
  AtomicFile file(folder / kRecordName, way_out);
  file.append(text);
  file.commit();
}

/// The files that a run.json lists, or nothing if it is not one of ours.
std::optional<std::vector<std::string>> listed_files(const Json& record) {
  if (!record.is_object() || record.value("program", Json()) != "haarflow") return std::nullopt;
  std::vector<std::string> names;
  for (const Json& name : record.value("files", Json::array())) {
    if (!name.is_string() || name.get<std::string>().find('/') != std::string::npos) return std::nullopt;
    names.push_back(name);
  }
  return names;
}

/// The place of a key in `object`: "blocks.median" is "median" inside "blocks".
Json& slot(Json& object, const std::string& key) {
  const std::size_t dot = key.find('.');
  return dot == std::string::npos ? object[key] : slot(object[key.substr(0, dot)], key.substr(dot + 1));
}

Json to_json(const RecordFields& fields) {
  Json object = Json::object();
  for (const auto& [key, value] : fields) {
    slot(object, key) = std::visit(
        []<class Value>(const Value& item) {
          if constexpr (std::is_same_v<Value, std::monostate>) {
            return Json();
          } else {
            return Json(item);
          }
        },
        value);
  }
  return object;
}

}  // namespace

RunFolder::Place::~Place() {
  std::for_each(made.rbegin(), made.rend(), [](const fs::path& folder) { rmdir(folder.c_str()); });
  if (descriptor >= 0) close(descriptor);
}

/// Returns false if the folder was there already.
bool RunFolder::Place::make(const fs::path& folder) {
  path = folder;
  fs::path partial;
  bool is_new = false;
  for (const fs::path& part : folder) {
    partial /= part;
    std::error_code error;
    if (is_taken(partial) && !fs::is_directory(partial, error)) {
      throw InvalidArgument(fmt::format("--out must be a folder, but {} is a file", partial.string()));
    }
    is_new = fs::create_directory(partial, error);
    if (is_new) made.push_back(partial);
    if (error) {
      throw RuntimeFailure(
          fmt::format("cannot make the folder {}: {}; choose another --out", partial.string(), error.message()));
    }
  }
  return is_new;
}

void RunFolder::Place::lock(const char* way_out) {
  descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // Any other failure means a file system without locks.
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    made.clear();
    throw InvalidArgument(fmt::format("another run is writing to {}; {}", path.string(), way_out));
  }
}

RunFolder::RunFolder(std::string command, const OutputOptions& output, const std::vector<SourceFile>& inputs,
                     bool resume)
    : command_(std::move(command)) {
  if (output.out.empty()) {
    std::string name = fmt::format("runs/{}-{:%Y%m%d-%H%M%S}", command_, fmt::gmtime(std::time(nullptr)));
    std::ranges::replace(name, ' ', '-');
    for (int number = 1; !place_.make(number == 1 ? name : fmt::format("{}-{}", name, number));) ++number;
  } else {
    place_.make(output.out);
  }
  place_.lock(kAnotherOut);

  const fs::path record = path() / kRecordName;
  if (!is_taken(record)) return;
  const Json earlier = read_record(record);
  const auto listed = listed_files(earlier);
  if (!listed) refuse_foreign(record);
  if (resume && earlier.value("command", Json()) == command_) {
    record_ = text_of(earlier);
    was_complete_ = earlier.value("complete", Json()) == true;
  } else if (!output.force) {
    throw InvalidArgument(
        fmt::format("{} holds an earlier run; add --force to replace it, or choose another --out", path().string()));
  }
  earlier_ = *listed;
  for (const std::string& name : earlier_) {
    for (const SourceFile& input : inputs) {
      if (std::error_code ignored; fs::equivalent(input.path, path() / name, ignored)) {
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
  place_.path = finished;
  place_.lock("try again when it has ended");
  if (access((finished / kRecordName).c_str(), R_OK) != 0) {
    refuse(errno == ENOENT ? "has no run.json" : "has a run.json that cannot be read", kGiveARun);
  }
  const Json record = read_record(finished / kRecordName);
  if (!record.is_object()) refuse("has a run.json that is damaged, or is not JSON", kRunAgain);
  if (record.value("program", Json()) != "haarflow") refuse("has a run.json that haarflow did not write", kGiveARun);
  if (record.value("format", Json()) != kRunFormat) {
    refuse(fmt::format("is not in format {}, which this version reads", kRunFormat), "use the version that wrote it");
  }
  if (!record.value("files", Json()).is_array() || !listed_files(record)) {
    refuse("has a run.json whose list of files is damaged: it may hold only plain names", kRunAgain);
  }
  if (record.value("complete", Json()) != true) refuse("holds a run that is not complete", kRunAgain);
  record_ = text_of(record);
}

void RunFolder::adopt(const std::string& name) {
  if (std::ranges::count(earlier_, name) == 0) earlier_.push_back(name);
}

AtomicFile& RunFolder::add(const std::string& name) {
  if (is_taken(path() / name) && std::ranges::count(earlier_, name) == 0) refuse_foreign(path() / name);
  return files_.emplace_back(path() / name);
}

std::string RunFolder::publish(const RunRecord& record, bool complete) {
  std::vector<std::string> names;
  for (AtomicFile& file : files_) {
    file.flush();
    names.push_back(file.path().filename());
    std::erase(earlier_, names.back());
  }
  // While files of two runs may stand side by side, run.json says so, and lists them all.
  std::vector<std::string> either = names;
  either.insert(either.end(), earlier_.begin(), earlier_.end());
  write_record(record, either, false);
  for (AtomicFile& file : files_) file.commit();
  for (const std::string& name : earlier_) unlink((path() / name).c_str());
  files_.clear();
  earlier_ = names;
  return record_ = write_record(record, names, complete);
}

void RunFolder::discard() {
  for (const std::string& name : earlier_) unlink((path() / name).c_str());
  earlier_.clear();
  unlink((path() / kRecordName).c_str());
  rmdir(path().c_str());
}

void RunFolder::extend(const std::vector<FileContent>& contents) {
  constexpr const char* kUseACopy = "copy the folder to where you can write";
  Json record = Json::parse(record_);
  std::vector<std::string> names = *listed_files(record);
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
  record["files"] = names;
  if (std::string text = text_of(record); text != record_) {
    replace_record(path(), text, kUseACopy);
    record_ = std::move(text);
  }
  for (AtomicFile& file : files) file.commit();
}

std::string RunFolder::write_record(const RunRecord& record, const std::vector<std::string>& files,
                                    bool complete) const {
  Json inputs = Json::array();
  for (const SourceFile& input : record.inputs) {
    inputs.push_back({{"path", input.path}, {"bytes", input.bytes}, {"sha256", input.sha256}});
  }
  Json json = {{"format", kRunFormat},
               {"program", "haarflow"},
               {"version", version()},
               {"command", command_},
               {"options", to_json(record.options)},
               {"backend", record.backend},
               {"device", record.device},
               {"inputs", inputs},
               {"out", path().string()},
               {"files", files},
               {"seconds", record.seconds},
               {"complete", complete}};
  json.update(to_json(record.results));
  std::string text = text_of(json);
  replace_record(path(), text, kAnotherOut);
  return text;
}

}  // namespace haarflow
