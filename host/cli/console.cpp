#include "host/cli/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "host/cli/launcher.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kBarPeriod = 100ms;
constexpr auto kFirstLineAfter = 2s;
constexpr auto kLinePeriod = 20s;

/// A closed or full standard error must not end the work, so failures are ignored.
void to_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

int terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Console::Console(const CommonArguments& common)
    : common_(common), quiet_(common.quiet || is_follower()), terminal_(isatty(STDERR_FILENO) != 0) {
  monitor_.progress = [this](const Progress& progress) {
    if (!quiet_) show(progress);
    return pending_signal() == 0;
  };
  monitor_.warning = [this](const std::string& message) { warn(message); };
  monitor_.note = [this](const std::string& message) {
    if (quiet_) return;
    erase_bar();
    print_message("note", message);
  };
}

Device& Console::open_device(Precision precision) {
  DeviceOptions options = common_.device;
  if (world() != nullptr) options = options_for(world()->seat(), options, Device({.backend = "cpu"}).threads());
  const std::vector<std::string> warnings = device_.emplace(options).warnings();
  for (const std::string& warning : warnings) print_message("warning", rank_prefix() + warning);
  Device& device = precision == Precision::kDouble ? device_->for_double_precision() : *device_;
  if (!quiet_ && !device.fallback_reason().empty()) {
    const bool is_told = !warnings.empty() && warnings.back().ends_with(device.fallback_reason());
    print_message("note", is_told ? "using the CPU" : "using the CPU: " + device.fallback_reason());
  }
  return device;
}

void Console::begin_work() {
  is_working_ = true;
  defer_signals();
}

void Console::warn(std::string_view message) {
  if (is_follower() && !is_working_) return;
  erase_bar();
  print_message("warning", (is_follower() ? rank_prefix() : "") + std::string(message));
}

void Console::erase_bar() {
  if (bar_shown_) to_stderr("\r\x1b[K");
  bar_shown_ = false;
}

void Console::show(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (progress.unit != unit_) {
    unit_ = progress.unit;
    stage_start_ = now;
    next_update_ = now + (terminal_ ? kBarPeriod : kFirstLineAfter);
    if (terminal_) draw_bar(fmt::format("working on the first {}", unit_));  // At a large D they take a while.
  }
  if (now < next_update_ || progress.done == progress.resumed) return;
  next_update_ = now + (terminal_ ? kBarPeriod : kLinePeriod);

  const auto done = static_cast<double>(progress.done);
  const double total = std::max(static_cast<double>(progress.total), done);
  const double rate =
      (done - static_cast<double>(progress.resumed)) / std::chrono::duration<double>(now - stage_start_).count();
  std::string line = fmt::format("{} {}, {}/s", progress.done, unit_, format_rate(rate));
  if (progress.loss) line = fmt::format("loss {:.4g}, {}/s", *progress.loss, format_rate(rate) + ' ' + unit_);
  if (progress.total > 0) {
    line = fmt::format("{:3.0f}% {}, {} left", 100 * done / total, line, format_seconds((total - done) / rate));
  }
  if (!terminal_) return to_stderr(fmt::format("haarflow: {}\n", line));

  constexpr int kBarWidth = 24;
  if (progress.total > 0) {
    line = fmt::format("[{:-<{}}] {}", std::string(static_cast<int>(kBarWidth * done / total), '#'), kBarWidth, line);
  }
  draw_bar(line);
}

void Console::draw_bar(const std::string& line) {
  to_stderr(fmt::format("\r{:.{}}\x1b[K", line, terminal_width() - 1));
  bar_shown_ = true;
}

void print_message(std::string_view kind, std::string_view message) {
  to_stderr(fmt::format("haarflow: {}: {}\n", kind, printable(message)));
}

}  // namespace haarflow::cli
