#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>
#include "host/report/plot.hpp"

namespace haarflow::figures {
namespace {

constexpr const char* kInstall =
    "install gnuplot 5.4 or later, with cairo (on Debian and Ubuntu: apt install gnuplot-nox)";
constexpr std::chrono::seconds kPatience(300);

[[noreturn]] void fail_to_start(int code) {
  if (code == ENOENT) fail_with("gnuplot is not on the PATH; {}", kInstall);
  fail_with("cannot start gnuplot: {}", std::generic_category().message(code));
}

/// Stands in for a pipe: it never fills up, and raises no SIGPIPE.
class MemoryFile {
 public:
  MemoryFile() {
    // Above the standard streams, even if this process has closed one, so that handing one over replaces no other.
    const int first = memfd_create("haarflow", MFD_CLOEXEC);
    if (first < 0) fail_to_start(errno);
    descriptor_ = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    if (descriptor_ < 0) fail_to_start(EMFILE);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void write(std::string_view bytes) const {
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t count = pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
      if (count < 0) fail_to_start(errno);
      done += count;
    }
  }

  std::string read() const {
    std::string bytes;
    std::array<char, 1 << 14> buffer{};
    for (ssize_t count = 0; (count = pread(descriptor_, buffer.data(), buffer.size(), std::ssize(bytes))) > 0;) {
      bytes.append(buffer.data(), count);
    }
    return bytes;
  }

 private:
  int descriptor_ = -1;
};

/// This process's, without the locale and gnuplot's own settings.
std::vector<char*> environment() {
  std::vector<char*> variables = {const_cast<char*>("LC_ALL=C")};
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (!text.starts_with("LC_") && !text.starts_with("LANG") && !text.starts_with("GNU"))
      variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

bool is_whole(std::string_view picture, Format format) {
  const std::string_view end = picture.substr(picture.size() - std::min<std::size_t>(picture.size(), 12));
  return picture.starts_with(marks_of(format).start) && end.find(marks_of(format).end) != std::string_view::npos;
}

/// So that a figure drawn again has the same bytes. Spaces keep a PDF's offsets right.
std::string without_date(std::string picture) {
  const std::size_t start = picture.rfind("/CreationDate (");
  const std::size_t end = picture.find(')', start);
  if (end != std::string::npos) picture.replace(start, end + 1 - start, end + 1 - start, ' ');
  return picture;
}

/// One gnuplot. It is killed if it is not waited for.
class Child {
 public:
  explicit Child(const PlotJob& job) : job_(job) {
    in_.write(job.script);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in_.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out_.descriptor(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err_.descriptor(), STDERR_FILENO);
    // As a named file the script is read in blocks, not byte by byte, and its first error ends it.
    const std::array<char*, 4> words = {const_cast<char*>("gnuplot"), const_cast<char*>("--default-settings"),
                                        const_cast<char*>("/dev/stdin"), nullptr};
    const int code = posix_spawnp(&id_, words[0], &actions, nullptr, words.data(), environment().data());
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) fail_to_start(code);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (has_ended()) return;
    kill(id_, SIGKILL);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  /// A program that ignores SIGCHLD gets no status; the picture then speaks for itself.
  bool has_ended() { return ended_ = ended_ || waitpid(id_, &status_, WNOHANG) != 0; }

  std::string picture() const {
    std::string bytes = out_.read();
    if (status_ == 0 && is_whole(bytes, job_.format)) return without_date(std::move(bytes));
    fail_with("gnuplot could not draw {} ({}); {}", job_.name, complaint(), kInstall);
  }

 private:
  /// gnuplot's last line, which names the fault.
  std::string complaint() const {
    constexpr std::size_t kLongest = 200;
    if (WIFSIGNALED(status_)) return fmt::format("it was ended by signal {}", WTERMSIG(status_));
    std::string text = err_.read();
    text.erase(text.find_last_not_of(" \t\r\n") + 1);
    text.erase(0, text.find_first_not_of(" \t", text.rfind('\n') + 1));
    if (!text.empty()) return printable(text.substr(0, kLongest));
    return status_ == 0 ? "it gave no picture" : fmt::format("its exit status was {}", WEXITSTATUS(status_));
  }

  const PlotJob& job_;
  MemoryFile in_;
  MemoryFile out_;
  MemoryFile err_;
  pid_t id_ = 0;
  int status_ = 0;
  bool ended_ = false;
};

}  // namespace

std::vector<std::string> run_gnuplot(const std::vector<PlotJob>& jobs, const Monitor& monitor) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::list<Child> children;
  for (const PlotJob& job : jobs) children.emplace_back(job);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    const auto ended = std::count_if(children.begin(), children.end(), [](Child& child) { return child.has_ended(); });
    report(monitor, {"pictures", ended, std::ssize(jobs)});
    if (ended == std::ssize(jobs)) break;
    if (std::chrono::steady_clock::now() > deadline) {
      fail_with("gnuplot did not finish in {} seconds", kPatience.count());
    }
  }
  std::vector<std::string> pictures;
  pictures.reserve(jobs.size());
  for (const Child& child : children) pictures.push_back(child.picture());
  return pictures;
}

}  // namespace haarflow::figures
