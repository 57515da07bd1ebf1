#include "tests/support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <utility>

namespace haarflow::test {
namespace {

std::string content_of(int descriptor) {
  std::string text;
  std::string block(4096, '\0');
  for (ssize_t count = 0; (count = pread(descriptor, block.data(), block.size(), std::ssize(text))) > 0;) {
    text.append(block, 0, count);
  }
  return text;
}

}  // namespace

Process::Process(const std::vector<std::string>& words, const std::filesystem::path& folder)
    : out_(memfd_create("out", MFD_CLOEXEC)), err_(memfd_create("err", MFD_CLOEXEC)) {
  std::vector<char*> arguments(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = const_cast<char*>(words[i].c_str());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err_, STDERR_FILENO);
  const int error = posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words.front());
}

Process::~Process() {
  if (id_ > 0) {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }
  close(out_);
  close(err_);
}

std::string Process::err() const { return content_of(err_); }

Finished Process::wait() {
  int status = 0;
  rusage usage{};
  wait4(std::exchange(id_, 0), &status, 0, &usage);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), content_of(out_), content_of(err_),
          1024.0 * static_cast<double>(usage.ru_maxrss)};
}

std::filesystem::path haarflow_command() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "haarflow";
}

}  // namespace haarflow::test
