// Ctrl-C, SIGTERM and SIGHUP end the program with status 128 + the signal.
#pragma once

namespace haarflow::cli {

/// From here on, such a signal ends the program at once.
void handle_signals();

/// From here on, a signal is only noted, so that the work can stop and tidy up. A Ctrl-C after it ends the program.
void defer_signals();

/// For a rank, to which both Slurm and mpirun pass the same signal: a second one is then only noted too.
void tolerate_repeated_signals();

/// The signal that was noted, or 0.
int pending_signal();

}  // namespace haarflow::cli
