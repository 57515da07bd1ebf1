#include "host/run/job.hpp"
#include "host/formats/bytes.hpp"
#include "host/run/ranks.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

constexpr Index kMostShards = 1'000'000;
constexpr auto kFreeOptions = std::to_array<std::string_view>({"chunk", "threads"});
constexpr auto kPathOptions =
    std::to_array<std::string_view>({"covariance", "data", "rotation_file", "spectra", "test"});

std::vector<std::string> devices_of(const RunRecord& record) {
  const RecordValue value = field(record.results, "devices");
  const auto* list = std::get_if<std::vector<std::string>>(&value);
  return list != nullptr ? *list : std::vector<std::string>();
}

/// A list without its brackets and quotes, such as "a,b".
std::string as_typed(std::string value) {
  if (!value.starts_with('[')) return printable(value);
  for (std::size_t at = 0; (at = value.find(", ", at)) != std::string::npos;) value.erase(++at, 1);
  std::erase(value, '"');
  return printable(value.substr(1, value.size() - 2));
}

struct Found {
  fs::path folder;
  std::string name;
  RunHeader header;
  RunRecord record;
  Shard shard;
};

/// Nothing unless the record has a valid one.
std::optional<Shard> shard_of(const RunRecord& record) {
  const RecordValue value = field(record.options, "shard");
  const std::string text = text_of(value);
  const std::size_t slash = text.find('/');
  const Shard shard = {number_from<Index>(text.substr(0, slash)).value_or(-1),
                       number_from<Index>(text.substr(slash + 1)).value_or(0)};
  const bool is_valid = shard.index >= 0 && shard.index < shard.count && shard.count <= kMostShards;
  return is_valid && shard_field(shard) == value ? std::optional(shard) : std::nullopt;
}

/// Returns what is wrong with the folder, or else adds it.
std::string look_at(const fs::path& folder, std::vector<Found>& found) {
  const std::string name = printable(folder.string());
  if (!is_taken(folder)) return name + " does not exist";
  if (std::error_code ignored; !is_directory(folder, ignored)) return name + " is not a folder";
  if (!is_taken(folder / kRecordName)) return name + " is unfinished or not a shard: it has no run.json";
  const FoundRecord saved = find_record(folder / kRecordName);
  if (saved.fault == FoundRecord::Fault::kFormat) return name + " is in a format that this version does not read";
  if (saved.fault != FoundRecord::Fault::kNone) return name + " has a run.json that is damaged or not haarflow's";
  RunRecord record = parse_record(saved.text);
  const std::optional<Shard> shard = shard_of(record);
  if (!shard) return name + " is not a shard: it was run without ⟨shard⟩";
  set_field(record.options, "shard", {});
  found.push_back({folder, name, saved.header, std::move(record), *shard});
  return "";
}

/// The first of those that most others agree with.
const Found& most_usual(const std::vector<Found>& found) {
  std::vector<std::string> kinds;
  std::map<std::string, Index> counts;
  for (const Found& one : found) {
    ++counts[kinds.emplace_back(
        fmt::format("{} {} {}", one.header.command, one.shard.count, Identity(one.record).hash()))];
  }
  return found[std::ranges::max_element(kinds, {}, [&](const std::string& kind) { return counts[kind]; }) -
               kinds.begin()];
}

/// Such as "1,4-7", as Slurm's --array takes it.
std::string list_missing(const std::map<Index, const Found*>& present, Index count) {
  std::vector<std::string> runs;
  Index next = 0;
  const auto skip_to = [&](Index end) {
    if (next < end) runs.push_back(next + 1 == end ? fmt::to_string(next) : fmt::format("{}-{}", next, end - 1));
    next = end + 1;
  };
  for (const auto& entry : present) skip_to(entry.first);
  skip_to(count);
  return fmt::format("{}", fmt::join(runs, ","));
}

[[noreturn]] void refuse(std::vector<std::string> faults) {
  constexpr std::size_t kMostNamed = 12;
  if (const std::size_t all = faults.size(); all > kMostNamed) {
    faults.erase(faults.begin() + kMostNamed - 1, faults.end() - 1);
    faults.push_back(fmt::format("and {} more faults", all - kMostNamed));
  }
  reject("cannot merge: {}. Give each shard of one run once; ⟨resume⟩ finishes one", fmt::join(faults, "; "));
}

}  // namespace

JobOptions checked_job(JobOptions job) {
  if (job.shard) {
    check_range(job.shard->count, 1, kMostShards, "the N of ⟨shard⟩ I/N");
    check_range(job.shard->index, 0, job.shard->count - 1, "the I of ⟨shard⟩ I/N, which counts from 0,");
  }
  const double seconds = job.checkpoint_seconds.value_or(0);
  check_value(seconds >= 0 && is_finite(seconds), "⟨checkpoint_seconds⟩", seconds, "finite and at least 0");
  if (job.ranks != nullptr && job.ranks->size() == 1) job.ranks = nullptr;
  return job;
}

FileOptions options_to_resume(FileOptions options, const fs::path& data, const fs::path& folder) {
  for (const fs::path& run : folder.empty() ? sweep_folders() : std::vector{folder / kReplacementName, folder}) {
    const FoundRecord found = find_record(run / kRecordName);
    if (found.fault != FoundRecord::Fault::kNone) continue;
    const RunRecord record = parse_record(found.text);
    if (record.inputs.empty() || (folder.empty() && (found.header.complete || record.inputs[0].path != data))) continue;
    options.as_release_0_1 = field(record.inputs[0].table, "as_release_0_1") != RecordValue(false);
    break;
  }
  return options;
}

std::vector<fs::path> sweep_folders() {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("runs", ignored)) {
    if (entry.path().filename().string().starts_with("sweep-")) folders.push_back(entry.path());
  }
  std::ranges::sort(folders, std::greater());
  return folders;
}

RecordValue shard_field(const std::optional<Shard>& shard) {
  return shard ? RecordValue(fmt::format("{}/{}", shard->index, shard->count)) : RecordValue();
}

Identity::Identity(const RecordFields& given, std::string data_hash) : data(std::move(data_hash)) {
  for (const auto& [key, value] : given) {
    const std::string text = text_of(value);
    if (std::ranges::count(kFreeOptions, key) > 0 || text.empty() || text == "false" || text == "[]") continue;
    options[key] = text == "true" || std::ranges::count(kPathOptions, key) > 0 ? "" : text;
  }
}

// A text that is not UTF-8 changes on its way through run.json.
Identity::Identity(const RunRecord& record)
    : Identity(parse_record(record_text({}, record)).options,
               text_of(field(record.results, "data_id")) + text_of(field(record.results, "inputs_id"))) {
  inputs = record.inputs;
}

std::string Identity::hash() const {
  std::string text = fmt::format("{}{}", options, data);
  for (const SourceFile& input : inputs) text += input.sha256;
  return sha256_of(text).substr(0, 16);
}

std::string difference(const Identity& ours, const Identity& theirs) {
  for (std::size_t at = 0; ours.inputs.size() == theirs.inputs.size() && at < ours.inputs.size(); ++at) {
    const SourceFile& own = ours.inputs[at];
    const SourceFile& other = theirs.inputs[at];
    if (own.sha256 == other.sha256) continue;
    return fmt::format("another input: {} of SHA-256 {:.12}, not {} of {:.12}", printable(other.path),
                       printable(other.sha256), printable(own.path), own.sha256);
  }
  std::vector<std::string> found;
  for (const auto& [key, value] : theirs.options) {
    const auto own = ours.options.find(key);
    if (own != ours.options.end() && own->second == value) continue;
    if (key == "kept_columns") continue;  // It follows from the options, and is none.
    found.push_back(as_marked(printable(key)) + (value.empty() ? "" : ' ' + as_typed(value)));
    if (own != ours.options.end()) found.back() += ", not " + as_typed(own->second);
  }
  for (const auto& [key, value] : ours.options) {
    if (!theirs.options.contains(key)) found.push_back("no " + as_marked(key));
  }
  constexpr std::size_t kMostNamed = 3;
  found.resize(std::min(found.size(), kMostNamed));
  if (found.empty() &&
      (ours.inputs.size() != theirs.inputs.size() || ours.data != theirs.data || ours.options != theirs.options))
    return "other inputs";
  return fmt::format("{}", fmt::join(found, ", and "));
}

std::string kind_of(const Device& device) {
  const std::string backend = device.backend();
  return backend.substr(0, backend.find(':')) + ": " + device.name();
}

void add_device(RunRecord& record, const std::string& kind) {
  std::vector<std::string> devices = devices_of(record);
  if (std::ranges::count(devices, kind) == 0) devices.push_back(kind);
  set_field(record.results, "devices", std::move(devices));
}

void add_devices(RunRecord& record, const RunRecord& other) {
  for (const std::string& kind : devices_of(other)) add_device(record, kind);
}

void note_mixed_devices(const RunRecord& record, const Monitor& monitor) {
  if (const std::vector<std::string> devices = devices_of(record); devices.size() > 1) {
    note(monitor, printable(fmt::format("the work was done on several kinds of device, which may round differently: {}",
                                        fmt::join(devices, "; "))));
  }
}

void greet_ranks(Ranks& ranks, const RunRecord& record, bool has_work) {
  const std::string message = packed(std::string_view(version()), record_text({}, record), has_work);
  for (int rank = 1; rank < ranks.size(); ++rank) ranks.send(rank, message);
}

std::optional<std::string> await_greeting(Ranks& ranks, const std::function<RunRecord(const std::string&)>& own) {
  Unpacker message(ranks, 0);
  if (const auto theirs = message.take<std::string_view>(); theirs != version()) {
    reject("rank 0 runs haarflow {}, not {}; use one version", printable(theirs), version());
  }
  const auto leader = message.take<std::string>();
  if (const std::string other = difference(own(leader), parse_record(leader)); !other.empty()) {
    reject(
        "rank 0 has {}; all ranks need the same options and the same files, or else HAARFLOW_MPI=0 to run each alone",
        other);
  }
  return message.take<bool>() ? std::optional(leader) : std::nullopt;
}

DeferredCancel::DeferredCancel(const Monitor& monitor) : monitor_(monitor) {
  monitor_.progress = [this, &monitor](const Progress& progress) {
    is_cancelled_ = is_cancelled_ || (monitor.progress && !monitor.progress(progress));
    return true;
  };
}

Shards::Shards(const std::vector<fs::path>& given) {
  if (given.empty()) refuse({"no folder was given"});
  std::vector<std::string> faults;
  std::vector<Found> found;
  for (const fs::path& folder : given) {
    if (std::string fault = look_at(folder, found); !fault.empty()) faults.push_back(std::move(fault));
  }
  if (found.empty()) refuse(faults);

  const Found& usual = most_usual(found);
  std::map<Index, const Found*> present;
  for (const Found& one : found) {
    const auto [index, count] = one.shard;
    if (one.header.command != usual.header.command) {
      faults.push_back(fmt::format("{} is from {}, but {} from {}", one.name, quote(one.header.command), usual.name,
                                   quote(usual.header.command)));
    } else if (count != usual.shard.count) {
      faults.push_back(
          fmt::format("{} is one of {} shards, but {} one of {}", one.name, count, usual.name, usual.shard.count));
    } else if (const std::string other = difference(usual.record, one.record); !other.empty()) {
      faults.push_back(fmt::format("{} differs from {}: it was run with {}", one.name, usual.name, other));
    } else if (const auto [place, is_new] = present.emplace(index, &one); !is_new) {
      faults.push_back(
          fmt::format("shard {}/{} is repeated, as {} and {}", index, count, place->second->name, one.name));
    } else if (!one.header.complete) {
      faults.push_back(fmt::format("shard {}/{}, {}, is unfinished", index, count, one.name));
    }
  }
  if (const Index missing = usual.shard.count - std::ssize(present); missing > 0) {
    faults.push_back(fmt::format("{} {} of {} {} missing", missing == 1 ? "shard" : "shards",
                                 list_missing(present, usual.shard.count), usual.shard.count,
                                 missing == 1 ? "is" : "are"));
  }
  if (!faults.empty()) refuse(faults);

  command = usual.header.command;
  record = present.at(0)->record;
  record.seconds = 0;
  for (const auto& [index, one] : present) {
    folders.push_back(one->folder);
    records.push_back(one->record);
    record.seconds += one->record.seconds;
    add_devices(record, one->record);
  }
  set_field(record.results, "shards", std::ssize(folders));
}

}  // namespace haarflow
