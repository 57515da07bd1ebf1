#pragma once

#include <dlfcn.h>

namespace haarflow::python {

/// Gives the thread its CUDA context back. PyTorch and CuPy take their current card from it, and the library leaves its
/// own card current. It neither loads the driver nor makes a context.
class KeptContext {
 public:
  KeptContext() {
    if (auto* get = driver_function<int(void**)>("cuCtxGetCurrent")) get(&context_);
  }
  KeptContext(const KeptContext&) = delete;
  KeptContext& operator=(const KeptContext&) = delete;
  ~KeptContext() {
    if (auto* set = driver_function<int(void*)>("cuCtxSetCurrent")) set(context_);
  }

 private:
  /// Null unless something has loaded the driver, which then stays.
  template <class Function>
  static Function* driver_function(const char* name) {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver != nullptr ? reinterpret_cast<Function*>(dlsym(driver, name)) : nullptr;
  }

  void* context_ = nullptr;
};

}  // namespace haarflow::python
