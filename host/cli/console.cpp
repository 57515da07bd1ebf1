#include <sys/ioctl.h>
#include <unistd.h>
#include <atomic>
#include <csignal>
#include "host/cli/cli.hpp"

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

std::atomic<bool> deferred = false;
/// Both Slurm and mpirun pass a rank the same signal, so there a second one is only noted too.
std::atomic<bool> tolerant = false;
std::atomic<int> pending = 0;

void on_signal(int signal) {
  if (!deferred) _exit(128 + signal);
  const bool is_repeated = pending.exchange(signal) != 0;
  if (tolerant) return;
  if (is_repeated && signal == SIGINT) _exit(128 + signal);
  if (is_repeated) return;  // `timeout` sends its SIGTERM twice.
  constexpr std::string_view kNote = "\nhaarflow: stopping after this step; Ctrl-C now quits at once\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNote.data(), kNote.size());
}

}  // namespace

void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const bool under_nohup = std::signal(signal, on_signal) == SIG_IGN && signal == SIGHUP;
    if (under_nohup) std::signal(signal, SIG_IGN);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A file past its size limit is then a write error with a message.
}

int pending_signal() { return pending; }

Console::Console() : terminal_(isatty(STDERR_FILENO) != 0) {
  monitor_.progress = [this](const Progress& progress) {
    if (!is_silent()) show(progress);
    return pending_signal() == 0;
  };
  monitor_.warning = [this](const std::string& message) { warn(message); };
  monitor_.note = [this](const std::string& message) {
    if (is_silent()) return;
    erase_bar();
    print_message("note", message);
  };
}

Device& Console::open_device(Precision precision) {
  DeviceOptions options = device_options;
  if (world() != nullptr) options = options_for(world()->seat(), options, Device({.backend = "cpu"}).threads());
  const std::vector<std::string> warnings = device_.emplace(options).warnings();
  for (const std::string& warning : warnings) print_message("warning", rank_prefix() + warning);
  Device& device = precision == Precision::kDouble ? device_->for_double_precision() : *device_;
  if (!is_silent() && !device.fallback_reason().empty()) {
    const bool is_told = !warnings.empty() && warnings.back().ends_with(device.fallback_reason());
    print_message("note", is_told ? "using the CPU" : "using the CPU: " + device.fallback_reason());
  }
  return *(used_ = &device);
}

void Console::begin_work() {
  is_working_ = true;
  tolerant = world() != nullptr;
  deferred = true;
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

std::string Console::record(std::string_view command, const Json& rest) const {
  Json all = {{"version", version()}, {"command", command}, {"backend", used_->backend()}, {"device", used_->name()}};
  all.update(rest);
  return to_text(all);
}

std::string Console::took(double seconds, const std::string& rate) const {
  const std::string ranks = world() != nullptr ? fmt::format("{} ranks, the first on ", world()->size()) : "";
  return fmt::format("{}, {}on {}{}: {}\n", format_seconds(seconds), rate, ranks, used_->backend(), used_->name());
}

std::string Console::wrote(const std::filesystem::path& folder) const {
  const std::filesystem::path page = folder / "report.html";
  std::string text = fmt::format("Wrote {}\n", printable(folder.string()));
  if (std::error_code ignored; !output.no_figures && exists(page, ignored)) {
    text += fmt::format("Report: {}\n", printable(page.string()));
  }
  return text;
}

Json json_of(const Fields& fields, Json object) {
  for (const Field& field : fields) {
    const auto add = [&]<class T>(const T* value) {
      if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) object[std::string(field.name)] = *value;
      if constexpr (std::is_same_v<T, Group>) object[std::string(field.name)] = name_of(*value);
    };
    std::visit(add, field.value);
  }
  return object;
}

std::string format_rate(double per_second) {
  for (const char* prefix : {"", " k", " M"}) {
    if (per_second < 999.5) return fmt::format("{:.3g}{}", per_second, prefix);
    per_second /= 1000;
  }
  return fmt::format("{:.3g} G", per_second);
}

std::string format_fixed(double value, int decimals) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, decimals);
}

std::string format_power_of_ten(double exponent) {
  if (std::isnan(exponent)) return "-";
  if (std::abs(exponent) < 300) return fmt::format("{:.3g}", std::pow(10, exponent));
  const double whole = std::floor(exponent);
  const std::string near = fmt::format("{:.2e}", std::pow(10, exponent - whole));  // It may round up to 1.00e+01.
  return fmt::format("{}e{:+.0f}", near.substr(0, 4), whole + (near.ends_with('1') ? 1 : 0));
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string paragraph(std::string text) {
  constexpr std::size_t kWidth = 80;
  for (std::size_t start = 0; text.size() - start > kWidth;) {
    std::size_t end = text.rfind(' ', start + kWidth);
    if (end == std::string::npos || end < start) end = text.find(' ', start);
    if (end == std::string::npos) break;
    text[end] = '\n';
    start = end + 1;
  }
  return text + '\n';
}

}  // namespace haarflow::cli
