#include "host/cluster/shards.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "haarflow/error.hpp"
#include "host/io/quote.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;

struct Found {
  fs::path folder;
  std::string name;
  RunHeader header;
  RunRecord record;
  Shard shard;
};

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
  if (!shard) return name + " is not a shard: it was run without --shard";
  set_field(record.options, "shard", {});
  found.push_back({folder, name, saved.header, std::move(record), *shard});
  return "";
}

/// The first of those that most others agree with.
const Found& most_usual(const std::vector<Found>& found) {
  std::vector<std::string> kinds;
  std::map<std::string, Index> counts;
  for (const Found& one : found) {
    ++counts[kinds.emplace_back(fmt::format("{} {} {}", one.header.command, one.shard.count, id_of(one.record)))];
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
  throw InvalidArgument(
      fmt::format("cannot merge: {}. Give each shard of one run once; --resume finishes one", fmt::join(faults, "; ")));
}

}  // namespace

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
