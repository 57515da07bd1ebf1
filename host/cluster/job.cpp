#include "host/cluster/job.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "host/cluster/message.hpp"
#include "host/core/limits.hpp"
#include "host/core/monitor.hpp"
#include "host/io/quote.hpp"
#include "host/io/record_text.hpp"
#include "host/io/sha256.hpp"

namespace haarflow {
namespace {

constexpr Index kMostShards = 1'000'000;
constexpr auto kFreeOptions = std::to_array<std::string_view>({"chunk", "threads"});
constexpr auto kPathOptions =
    std::to_array<std::string_view>({"covariance", "data", "rotation_file", "spectra", "test"});
/// Hashes, among the results, of what has no file.
constexpr auto kHashes = std::to_array<std::string_view>({"data_id", "inputs_id"});

/// What decides a run's result.
struct Essence {
  explicit Essence(const RunRecord& given) {
    const RunRecord record = parse_record(record_text({}, given));  // A text that is not UTF-8 changes on the way.
    for (const SourceFile& input : record.inputs) inputs.push_back(input.sha256);
    for (const std::string_view key : kHashes) hashes += text_of(field(record.results, key)) + ' ';
    for (const auto& [key, value] : record.options) {
      if (std::ranges::count(kFreeOptions, key) > 0 || std::holds_alternative<std::monostate>(value)) continue;
      if (value == RecordValue(false)) continue;
      const bool is_bare = value == RecordValue(true) || std::ranges::count(kPathOptions, key) > 0;
      options[key] = is_bare ? "" : text_of(value);
    }
  }

  std::map<std::string, std::string> options;  ///< Those that are set. A flag's value is empty, and so is a path.
  std::vector<std::string> inputs;
  std::string hashes;
};

std::string flag_of(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + printable(key);
}

std::vector<std::string> devices_of(const RunRecord& record) {
  const RecordValue value = field(record.results, "devices");
  const auto* list = std::get_if<std::vector<std::string>>(&value);
  return list != nullptr ? *list : std::vector<std::string>();
}

}  // namespace

JobOptions checked_job(JobOptions job) {
  if (job.shard) {
    check_range(job.shard->count, 1, kMostShards, "the N of --shard I/N");
    check_range(job.shard->index, 0, job.shard->count - 1, "the I of --shard I/N, which counts from 0,");
  }
  if (const double seconds = job.checkpoint_seconds.value_or(0); !(seconds >= 0) || !is_finite(seconds)) {
    throw InvalidArgument(fmt::format("--checkpoint-seconds is {}, but must be finite and at least 0", seconds));
  }
  if (job.ranks != nullptr && job.ranks->size() == 1) job.ranks = nullptr;
  return job;
}

RecordValue shard_field(const std::optional<Shard>& shard) {
  return shard ? RecordValue(fmt::format("{}/{}", shard->index, shard->count)) : RecordValue();
}

std::optional<Shard> shard_of(const RunRecord& record) {
  const RecordValue value = field(record.options, "shard");
  const std::string text = text_of(value);
  const char* const end = text.data() + text.size();
  Shard shard;
  if (const char* slash = std::from_chars(text.data(), end, shard.index).ptr; slash != end) {
    std::from_chars(slash + 1, end, shard.count);
  }
  const bool is_valid = shard.index >= 0 && shard.index < shard.count && shard.count <= kMostShards;
  return is_valid && shard_field(shard) == value ? std::optional(shard) : std::nullopt;
}

std::string difference(const RunRecord& ours, const RunRecord& theirs) {
  const Essence we(ours);
  const Essence they(theirs);
  if (we.inputs != they.inputs && we.inputs.size() == they.inputs.size()) {
    const auto input = std::ranges::mismatch(we.inputs, they.inputs).in1 - we.inputs.begin();
    return fmt::format("another input: {} of SHA-256 {:.12}, not {} of {:.12}", printable(theirs.inputs[input].path),
                       printable(they.inputs[input]), printable(ours.inputs[input].path), printable(we.inputs[input]));
  }
  std::vector<std::string> found;
  for (const auto& [key, value] : they.options) {
    const auto own = we.options.find(key);
    if (own != we.options.end() && own->second == value) continue;
    found.push_back(flag_of(key) + (value.empty() ? "" : ' ' + printable(value)));
    if (own != we.options.end()) found.back() += ", not " + printable(own->second);
  }
  for (const auto& [key, value] : we.options) {
    if (!they.options.contains(key)) found.push_back("no " + flag_of(key));
  }
  constexpr std::size_t kMostNamed = 3;
  found.resize(std::min(found.size(), kMostNamed));
  if (found.empty() && (we.inputs != they.inputs || we.hashes != they.hashes)) return "other inputs";
  return fmt::format("{}", fmt::join(found, ", and "));
}

std::string id_of(const RunRecord& record) {
  const Essence essence(record);
  const std::string text = fmt::format("{}{}{}", essence.options, essence.inputs, essence.hashes);
  Sha256 digest;
  digest.add(std::as_bytes(std::span(text)));
  return digest.finish().substr(0, 16);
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
    throw InvalidArgument(
        fmt::format("rank 0 runs haarflow {}, not {}; use one version", printable(theirs), version()));
  }
  const auto leader = message.take<std::string>();
  if (const std::string other = difference(own(leader), parse_record(leader)); !other.empty()) {
    throw InvalidArgument(fmt::format(
        "rank 0 has {}; all ranks need the same options and the same files, or else HAARFLOW_MPI=0 to run each alone",
        other));
  }
  return message.take<bool>() ? std::optional(leader) : std::nullopt;
}

Patient::Patient(const Monitor& monitor) : monitor_(monitor) {
  monitor_.progress = [this, &monitor](const Progress& progress) {
    is_cancelled_ = is_cancelled_ || (monitor.progress && !monitor.progress(progress));
    return true;
  };
}

}  // namespace haarflow
