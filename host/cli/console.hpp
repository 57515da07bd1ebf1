#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "haarflow/monitor.hpp"
#include "host/cli/parser.hpp"

namespace haarflow::cli {

/// Standard error while a command runs: progress, notes and warnings. Progress is a bar on a terminal, and elsewhere a
/// line now and then.
class Console {
 public:
  explicit Console(const CommonArguments& common);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { erase_bar(); }

  /// Reports here, and cancels the work once a signal is pending.
  const Monitor& monitor() const { return monitor_; }

  enum class Precision { kSingle, kDouble };
  /// Opens the device for such work, and says what "auto" passed over. It lasts as long as the console.
  Device& open_device(Precision precision = Precision::kDouble);
  /// Defers signals. Until now a follower has kept its warnings to itself, since rank 0 has the same about the inputs.
  void begin_work();
  void warn(std::string_view message);

 private:
  using Clock = std::chrono::steady_clock;

  void show(const Progress& progress);
  void draw_bar(const std::string& line);
  void erase_bar();

  const CommonArguments& common_;
  bool quiet_;
  bool terminal_;
  bool is_working_ = false;
  bool bar_shown_ = false;
  std::string unit_;
  Clock::time_point stage_start_;
  Clock::time_point next_update_;
  Monitor monitor_;
  std::optional<Device> device_;
};

/// Prints "haarflow: KIND: MESSAGE" to standard error.
void print_message(std::string_view kind, std::string_view message);

}  // namespace haarflow::cli
