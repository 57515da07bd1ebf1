#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace haarflow::test {

struct Finished {
  int status = 0;  ///< The exit status, or minus the signal that killed it.
  std::string out;
  std::string err;
  double peak_bytes = 0;  ///< Resident memory.
};

/// A child process that runs in `folder`, with no standard input. It is killed if it is not waited for.
class Process {
 public:
  Process(const std::vector<std::string>& words, const std::filesystem::path& folder);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  /// What it has written to standard error so far.
  std::string err() const;
  Finished wait();

 private:
  int out_;
  int err_;
  pid_t id_ = 0;
};

/// The haarflow command, which lies one folder above the running program.
std::filesystem::path haarflow_command();

}  // namespace haarflow::test
