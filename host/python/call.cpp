// One call into the library: without the GIL, and watched by Python.
#include <dlfcn.h>
#include <unistd.h>
#include "host/python/bindings.hpp"

namespace haarflow::python {
namespace {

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

/// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kReportPeriod(100);

/// A Device that a forked child can drop. Its threads are not there to be joined, so the child leaves it be.
class OwnedDevice {
 public:
  OwnedDevice(const DeviceOptions& options, bool is_double)
      : device_(std::make_unique<Device>(options)),
        used_(is_double ? &device_->for_double_precision() : device_.get()) {}
  OwnedDevice(OwnedDevice&&) = default;
  ~OwnedDevice() {
    if (getpid() != owner_) {
      [[maybe_unused]] const Device* left = device_.release();
    } else if (device_) {
      const KeptContext kept;
      device_.reset();
    }
  }

  Device& get() const { return *used_; }
  std::vector<std::string> warnings() const { return device_->warnings(as_keyword); }

 private:
  std::unique_ptr<Device> device_;
  Device* used_;
  pid_t owner_ = getpid();
};

void raise_as(const char* name, const Error& error) {
  const nb::object type = nb::module_::import_("haarflow._errors").attr(name);
  const nb::object raised = type(to_python(spell(error.marked(), as_keyword)));
  if (!error.option().empty()) raised.attr("_option") = to_python(error.option());
  PyErr_SetObject(type.ptr(), raised.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InvalidArgument& error) {
    raise_as("InvalidArgument", error);
  } catch (const Error& error) {
    raise_as("RuntimeFailure", error);
  }
}

}  // namespace

std::string as_keyword(std::string_view option) {
  const bool is_a_choice = option == "no_transpose" || option == "no_whiten";
  return '`' + (is_a_choice ? std::string(option.substr(3)) + "=False" : std::string(option)) + '`';
}

Call::Call(nb::handle call)
    : call_(call),
      has_callback_(!call.attr("callback").is_none()),
      next_report_(std::chrono::steady_clock::now() + kReportPeriod) {
  if (const nb::object device = call.attr("device"); !device.is_none()) device_ = &nb::cast<OwnedDevice&>(device).get();
  monitor_.progress = [this](const Progress& progress) {
    if (is_due(progress)) {
      with_gil([&] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        call_.attr("report")(to_python(progress.unit), progress.done, progress.total, progress.resumed,
                             progress.loss ? nb::cast(*progress.loss) : nb::none());
      });
    }
    return !raised_;
  };
  monitor_.spelling = as_keyword;
  monitor_.warning = [this](const std::string& text) { with_gil([&] { call_.attr("warn")(to_python(text)); }); };
  monitor_.note = [this](const std::string& text) { with_gil([&] { call_.attr("note")(to_python(text)); }); };
}

Device& Call::device() const {
  if (device_ == nullptr) throw InvalidArgument("this call has no device");
  return *device_;
}

bool Call::is_due(const Progress& progress) {
  const auto now = std::chrono::steady_clock::now();
  const bool begins_or_ends = has_callback_ && (progress.unit != unit_ || progress.done == progress.total);
  if (now < next_report_ && !begins_or_ends) return false;
  unit_ = progress.unit;
  next_report_ = now + kReportPeriod;
  return true;
}

void Call::with_gil(const std::function<void()>& action) {
  if (raised_) return;
  const nb::gil_scoped_acquire gil;
  try {
    action();
  } catch (const std::exception&) {
    raised_ = std::current_exception();
  }
}

void Call::perform(const std::function<void()>& work) {
  try {
    const nb::gil_scoped_release released;
    std::optional<KeptContext> kept;
    if (device_ != nullptr && device_->backend() != "cpu") kept.emplace();
    work();
  } catch (const std::exception&) {
    if (!raised_) throw;
  }
  if (raised_) std::rethrow_exception(raised_);
}

void bind_call(nb::module_& module) {
  nb::register_exception_translator(translate);
  nb::class_<OwnedDevice>(module, "Device")
      .def_prop_ro("backend", [](const OwnedDevice& device) { return to_python(device.get().backend()); })
      .def_prop_ro("fallback_reason",
                   [](const OwnedDevice& device) { return to_python(device.get().fallback_reason(as_keyword)); })
      .def_prop_ro("warnings", [](const OwnedDevice& device) {
        std::vector<std::string> texts = device.warnings();
        return take({"", &texts});
      });
  module.def("open_device", [](const nb::dict& given, bool is_double) {
    const auto options = options_of<DeviceOptions>(given);
    const nb::gil_scoped_release released;
    const KeptContext kept;
    return OwnedDevice(options, is_double);
  });
}

}  // namespace haarflow::python
