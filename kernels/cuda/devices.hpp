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

  std::string id() const { return "cuda:" + std::to_string(ordinal); }
};

/// At least 1.
int count_cards();

/// It creates no context, so it costs the card nothing.
CardProperties describe_card(int ordinal);

/// Makes the card current, and checks that it runs this build's code.
void open_card(const CardProperties& card);

}  // namespace haarflow::gpu
