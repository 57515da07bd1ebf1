// Values between Python and C++.
#include "host/python/bindings.hpp"

namespace haarflow::python {
namespace {

[[noreturn]] void refuse(nb::handle given, const char* name, const std::string& wanted) {
  PyErr_Clear();
  const nb::str shown(nb::module_::import_("reprlib").attr("repr")(given));
  throw InvalidArgument("`" + std::string(name) + "` is " + shown.c_str() + ", but must be " + wanted);
}

bool is_text(nb::handle given) { return nb::isinstance<nb::str>(given) || nb::isinstance<nb::bytes>(given); }

/// As the command takes 1e4 for a count, a float may be one. A bool may not.
template <class T>
void read_whole(nb::handle given, const char* name, T& value, const char* wanted) {
  nb::object whole;
  if (PyFloat_Check(given.ptr())) {
    const double number = PyFloat_AsDouble(given.ptr());
    if (number == std::trunc(number) && std::abs(number) <= 0x1p53) whole = nb::steal(PyLong_FromDouble(number));
  } else if (!PyBool_Check(given.ptr())) {
    whole = nb::steal(PyNumber_Index(given.ptr()));
  }
  if (!whole.is_valid() || !nb::try_cast(whole, value)) refuse(given, name, wanted);
}

nb::list items_of(nb::handle given) {
  nb::list items;
  if (given.is_none()) return items;
  if (!is_text(given) && nb::isinstance<nb::iterable>(given)) return nb::list(given);
  items.append(given);
  return items;
}

template <class Element, class T>
nb::object adopt(std::vector<T> values, const std::vector<std::size_t>& shape) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  owned->reserve(1);  // NumPy wants an address for an empty array too.
  const nb::capsule owner(owned.get(), [](void* held) noexcept { delete static_cast<std::vector<T>*>(held); });
  return nb::ndarray<nb::numpy, Element>(owned.release()->data(), shape.size(), shape.data(), owner).cast();
}

void from_python(nb::handle given, const char* name, bool& value) {
  if (!PyBool_Check(given.ptr()) && !given.type().is(nb::module_::import_("numpy").attr("bool_"))) {
    refuse(given, name, "True or False");
  }
  value = PyObject_IsTrue(given.ptr()) == 1;
}

void from_python(nb::handle given, const char* name, int& value) {
  read_whole(given, name, value, "a whole number below 2**31");
}

void from_python(nb::handle given, const char* name, std::int64_t& value) {
  read_whole(given, name, value, "a whole number below 2**63");
}

void from_python(nb::handle given, const char* name, std::uint64_t& value) {
  // Only seeds are of this type. A fresh one has 53 bits, so that any reader of run.json gets it back.
  const nb::object seed = given.is_none() ? nb::module_::import_("secrets").attr("randbits")(53) : nb::borrow(given);
  read_whole(seed, name, value, "None or a whole number from 0 to 2**64 - 1");
}

void from_python(nb::handle given, const char* name, double& value) {
  if (PyBool_Check(given.ptr()) || !nb::try_cast(given, value)) refuse(given, name, "a number");
}

void from_python(nb::handle given, const char* name, std::string& value) {
  Py_ssize_t size = 0;
  const char* text = given.is_none() ? "" : PyUnicode_AsUTF8AndSize(given.ptr(), &size);
  if (text == nullptr) refuse(given, name, "a string");
  value.assign(text, size);
}

void from_python(nb::handle given, const char* name, std::filesystem::path& value) {
  value.clear();
  if (given.is_none()) return;
  PyObject* bytes = nullptr;
  if (nb::isinstance<nb::bytes>(given) || PyUnicode_FSConverter(given.ptr(), static_cast<void*>(&bytes)) == 0) {
    refuse(given, name, "a path: a str or a pathlib.Path");
  }
  value = nb::steal<nb::bytes>(bytes).c_str();
  if (value.empty()) refuse(given, name, "a path");
}

void from_python(nb::handle given, const char* name, std::vector<std::int64_t>& values) {
  values.clear();
  for (const nb::handle item : items_of(given)) {
    read_whole(item, name, values.emplace_back(), "a whole number, or a list or range of them");
  }
}

void from_python(nb::handle given, const char* name, Shard& value) {
  constexpr const char* kWanted = "two whole numbers (I, N), such as (0, 8)";
  std::vector<std::int64_t> numbers;
  for (const nb::handle item : items_of(given)) read_whole(item, name, numbers.emplace_back(), kWanted);
  if (numbers.size() != 2) throw InvalidArgument(std::string("`") + name + "` must be " + kWanted);
  value = {numbers[0], numbers[1]};
}

void from_python(nb::handle given, const char* name, std::vector<std::string>& values) {
  values.clear();
  for (const nb::handle item : items_of(given)) {
    const bool is_number = PyIndex_Check(item.ptr()) != 0;  // Columns have numbers too.
    from_python(is_number ? nb::str(item) : nb::borrow(item), name, values.emplace_back());
  }
}

void from_python(nb::handle given, const char* name, std::vector<double>& values) {
  for (const nb::handle item : items_of(given)) from_python(item, name, values.emplace_back());
}

void from_python(nb::handle given, const char* name, Group& value) {
  std::string word;
  from_python(given, name, word);
  const std::optional<Group> group = group_named(word);
  if (!group) refuse(given, name, std::string(kSweepGroups) + "; for haar also special-unitary or symplectic");
  value = *group;
}

void from_python(nb::handle given, const char* name, std::vector<Group>& values) {
  for (const nb::handle item : items_of(given)) from_python(item, name, values.emplace_back());
}

template <class T>
void from_python(nb::handle given, const char* name, std::optional<T>& value) {
  value.reset();
  if (!given.is_none()) from_python(given, name, value.emplace());
}

template <class T>
nb::object take_value(T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? take_value(*value) : nb::none();
  } else if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return to_python(value);
  } else if constexpr (std::is_same_v<T, Group>) {
    return to_python(name_of(value));
  } else if constexpr (std::is_same_v<T, Shard>) {
    return nb::make_tuple(value.index, value.count);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    if (value.empty()) return nb::none();
    return nb::module_::import_("pathlib").attr("Path")(
        nb::module_::import_("os").attr("fsdecode")(nb::bytes(value.c_str())));
  } else if constexpr (std::is_same_v<T, Array>) {
    if (value.shape.empty()) return nb::none();
    const auto as_numpy = value.is_complex ? adopt<std::complex<double>, double> : adopt<double, double>;
    return as_numpy(std::move(value.values), {value.shape.begin(), value.shape.end()});
  } else if constexpr (std::is_same_v<T, std::vector<std::string>> || std::is_same_v<T, std::vector<Group>>) {
    nb::list list;
    for (auto& item : value) list.append(take_value(item));
    return list;
  } else {
    const std::size_t size = value.size();
    return adopt<typename T::value_type>(std::move(value), {size});
  }
}

}  // namespace

void read_fields(const nb::dict& given, const Fields& fields) {
  for (const Field& field : fields) {
    const std::string name(field.name);
    const auto read = [&]<class T>(T* value) {
      if constexpr (!std::is_same_v<T, Array>) from_python(given[name.c_str()], name.c_str(), *value);
    };
    if (given.contains(name.c_str())) std::visit(read, field.value);
  }
}

Source source_of(const nb::dict& given, const char* name) {
  if (!nb::isinstance<nb::dict>(given[name])) return argument<std::filesystem::path>(given, name);
  const nb::dict parts = given[name];
  ArrayView view = {
      reinterpret_cast<const void*>(argument<std::uint64_t>(parts, "address"))};  // NOLINT(performance-no-int-to-ptr)
  read_fields(parts, {{"shape", &view.shape},
                      {"typestr", &view.type},
                      {"strides", &view.strides},
                      {"names", &view.names},
                      {"categories", &view.categories}});
  for (const auto [place, labels] : nb::dict(parts["labels"]))
    from_python(labels, name, view.labels[nb::cast<std::int64_t>(place)]);
  return {std::move(view), '`' + std::string(name) + '`'};
}

nb::object to_python(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

nb::object take(const Field& field) {
  return std::visit([](auto* value) { return take_value(*value); }, field.value);
}

nb::dict dict_of(const Fields& fields, const Fields& more) {
  nb::dict dict;
  for (const Fields* part : {&fields, &more}) {
    for (const Field& field : *part) dict[to_python(field.name)] = take(field);
  }
  return dict;
}

}  // namespace haarflow::python
