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

/// The files that a run.json lists, or nothing if it is not one of ours.
std::optional<std::vector<std::string>> listed_files(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return std::nullopt;
  const Json record = Json::parse(std::ifstream(path), nullptr, false);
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

void RunFolder::Place::lock() {
  descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // Any other failure means a file system without locks.
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    made.clear();
    throw InvalidArgument(fmt::format("another run is writing to {}; choose another --out", path.string()));
  }
}

RunFolder::RunFolder(std::string command, const OutputOptions& output, const std::vector<SourceFile>& inputs)
    : command_(std::move(command)) {
  if (output.out.empty()) {
    const std::string name = fmt::format("runs/{}-{:%Y%m%d-%H%M%S}", command_, fmt::gmtime(std::time(nullptr)));
    for (int number = 1; !place_.make(number == 1 ? name : fmt::format("{}-{}", name, number));) ++number;
  } else {
    place_.make(output.out);
  }
  place_.lock();

  const fs::path record = path() / kRecordName;
  if (!is_taken(record)) return;
  const auto listed = listed_files(record);
  if (!listed) refuse_foreign(record);
  if (!output.force) {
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

AtomicFile& RunFolder::add(const std::string& name) {
  if (is_taken(path() / name) && std::ranges::count(earlier_, name) == 0) refuse_foreign(path() / name);
  return files_.emplace_back(path() / name);
}

std::string RunFolder::commit(const RunRecord& record) {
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
  return write_record(record, names, true);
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
  std::string text = json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  AtomicFile file(path() / kRecordName);
  file.append(text);
  file.commit();
  return text;
}

}  // namespace haarflow
