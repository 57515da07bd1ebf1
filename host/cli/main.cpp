#include <cerrno>
#include <chrono>
#include <cstdio>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#include "host/cli/console.hpp"
#include "host/cli/launcher.hpp"
#include "host/cli/signals.hpp"

namespace haarflow::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

/// Under MPI it ends the whole job.
int fail(int status, const std::string& message) {
  // If all ranks meet the same fault, rank 0 alone gets to tell of it.
  if (is_follower()) std::this_thread::sleep_for(std::chrono::seconds(1));
  print_message("error", rank_prefix() + message);
  if (world() != nullptr) world()->abort(status);
  return status;
}

int run_words(const std::vector<std::string>& words) {
  try {
    const std::string text = run_command(words);
    if (!is_follower() && (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)) {
      throw RuntimeFailure("cannot write to standard output: " + std::generic_category().message(errno));
    }
    return pending_signal() != 0 ? 128 + pending_signal() : 0;  // Such as one that cut the drawing short.
  } catch (const Cancelled&) {
    return 128 + pending_signal();
  } catch (const InvalidArgument& error) {
    return fail(kBadUsage, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kFailure, "out of memory; use fewer inputs, --layers or --threads, or a smaller --chunk");
  } catch (const std::exception& error) {
    return fail(kFailure, error.what());
  }
}

}  // namespace
}  // namespace haarflow::cli

int main(int argc, char** argv) {
  namespace cli = haarflow::cli;
  cli::handle_signals();
  const int status = cli::run_words({argv + 1, argv + argc});
  if (cli::world() == nullptr) return status;
  const int worst = cli::world()->finish(status);
  return cli::is_follower() ? 0 : worst;
}
