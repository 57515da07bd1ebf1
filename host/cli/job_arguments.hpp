#pragma once

#include "haarflow/cluster.hpp"
#include "host/cli/launcher.hpp"
#include "host/cli/parser.hpp"
#include "host/io/quote.hpp"

namespace haarflow::cli {

/// Adds --shard, --resume and --checkpoint-seconds, and gives the job its ranks. `parts` is what shards divide.
inline void add_job(Parser& parser, JobOptions& job, const char* parts, const char* resume_help, const char* seconds) {
  parser.section("Long runs; under mpirun the ranks share the work");
  const std::string help = fmt::format("Do part I of N of the {}, counted from 0, for `haarflow merge`", parts);
  parser.option("--shard", "I/N", help, [&job](std::string_view word) {
    const std::size_t slash = word.find('/');
    const auto index = parse_whole_word<std::int64_t>(word.substr(0, slash));
    const auto count = parse_whole_word<std::int64_t>(slash == std::string_view::npos ? "" : word.substr(slash + 1));
    if (!index || !count)
      throw InvalidArgument(fmt::format("--shard is {}, but must be I/N, such as 0/8", quote(word)));
    job.shard = {*index, *count};
  });
  parser.flag("--resume", job.resume, resume_help);
  parser.number("--checkpoint-seconds", job.checkpoint_seconds, fmt::format("Between checkpoints [{}]", seconds));
  job.ranks = world();
}

}  // namespace haarflow::cli
