// Finds the cards. Each function throws RuntimeFailure with the cause and the way out.
#pragma once

#include <string>

#include "kernels/common/scalar.hpp"

namespace haarflow::gpu {

struct CardProperties {
  int ordinal = 0;
  std::string name;
  int major = 0;  ///< The compute capability.
  int minor = 0;
  int multiprocessors = 0;
  Index plain_shared_bytes = 0;  ///< What a block may have without opting in.
  Index max_shared_bytes = 0;    ///< ... and with.
  int double_slowdown = 0;       ///< The rate in single precision, over that in double.
  double hertz = 0;

  bool has_fast_tensor_cores() const { return major >= 8 && double_slowdown <= 2; }
  /// The nominal peak of its plain units in double precision.
  double double_flops() const;
  std::string id() const { return "cuda:" + std::to_string(ordinal); }
};

/// At least 1.
int count_cards();

/// It creates no context, so it costs the card nothing.
CardProperties describe_card(int ordinal);

/// Throws unless the build has code that the card and its driver can take. It creates no context either.
void check_has_code(const CardProperties& card);

/// Makes the card current, and checks that it runs this build's code.
void open_card(const CardProperties& card);

}  // namespace haarflow::gpu
