#include <cerrno>
#include <cstdio>
#include <new>
#include <system_error>
#include <vector>

#include "host/cli/console.hpp"
#include "host/cli/signals.hpp"

namespace haarflow::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

int run_words(const std::vector<std::string>& words) {
  try {
    const std::string text = run_command(words);
    if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
      throw RuntimeFailure("cannot write to standard output: " + std::generic_category().message(errno));
    }
    return pending_signal() != 0 ? 128 + pending_signal() : 0;  // Such as one that cut the drawing short.
  } catch (const Cancelled&) {
    return 128 + pending_signal();
  } catch (const InvalidArgument& error) {
    print_message("error", error.what());
    return kBadUsage;
  } catch (const std::bad_alloc&) {
    print_message("error", "out of memory; use fewer inputs, --layers or --threads, or a smaller --chunk");
    return kFailure;
  } catch (const std::exception& error) {
    print_message("error", error.what());
    return kFailure;
  }
}

}  // namespace
}  // namespace haarflow::cli

int main(int argc, char** argv) {
  haarflow::cli::handle_signals();
  return haarflow::cli::run_words({argv + 1, argv + argc});
}
