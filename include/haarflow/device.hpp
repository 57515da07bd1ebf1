#pragma once

#include <memory>
#include <string>
#include <vector>

#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/text.hpp"

namespace haarflow {

struct DeviceOptions {
  /// "auto", "cpu", "cuda" or "cuda:N". Only "auto" falls back to the CPU. Under "cuda:all" every usable card shares a
  /// sweep, and the first does other work.
  std::string backend = "auto";
  int threads = 0;  ///< 0: the cores that this process may use.
  /// Which of the usable cards "auto" and "cuda" take, counted round from 0. Processes that share a machine give their
  /// place on it.
  int card = 0;

  Fields fields() {
    return {{"backend", &backend, "auto, cpu, cuda, cuda:N or cuda:all; only auto falls back"},
            {"threads", &threads, "0 is every core that this process may use"}};
  }
};

/// Owns the threads, the stream and the scratch memory of one back end. One thread may use it at a time.
class HAARFLOW_API Device {
 public:
  /// Throws InvalidArgument for an unknown name, and RuntimeFailure if the back end that is named is unusable.
  explicit Device(const DeviceOptions& options = {});
  Device(Device&&) noexcept;
  Device& operator=(Device&&) noexcept;
  ~Device();

  std::string backend() const;                                     ///< "cpu" or "cuda:N".
  std::string name() const;                                        ///< The processor or the card.
  int threads() const;                                             ///< Host threads.
  std::string fallback_reason(Spelling spelling = as_flag) const;  ///< Why "auto" chose the CPU; empty otherwise.
  /// What "auto" would warn a user of: each card that is there but cannot be used, with the reason.
  std::vector<std::string> warnings(Spelling spelling = as_flag) const;

  /// The device that does this one's work in double precision, which is all but the flows and the arrays on a card.
  /// It is this one, unless "auto" took a card that is slower at that than the CPU. Every function asks this itself.
  Device& for_double_precision();

  struct Parts;  ///< Internal.
  explicit Device(std::unique_ptr<Parts> parts);
  Parts& parts() const { return *parts_; }

 private:
  std::unique_ptr<Parts> parts_;
};

struct DeviceInfo {
  std::string backend;  ///< What `DeviceOptions::backend` takes.
  std::string name;
  bool usable = false;
  std::string reason;  ///< Why it is not usable.

  Fields fields() { return {{"backend", &backend}, {"name", &name}, {"usable", &usable}, {"reason", &reason}}; }
};

/// The CPU, then each CUDA card; or one unusable "cuda" entry that says why there is none. It opens no card.
HAARFLOW_API std::vector<DeviceInfo> list_devices(Spelling spelling = as_flag);

/// The library's version, such as "0.2.0".
HAARFLOW_API const char* version();

}  // namespace haarflow
