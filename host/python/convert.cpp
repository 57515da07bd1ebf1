#include "host/python/convert.hpp"

#include <nanobind/ndarray.h>

#include <cmath>
#include <complex>
#include <memory>

#include "haarflow/error.hpp"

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

}  // namespace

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
  read_whole(given, name, value, "a whole number from 0 to 2**64 - 1");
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

void from_python(nb::handle given, const char* name, Group& value) {
  std::string word;
  from_python(given, name, word);
  for (const Group group : {Group::kOrthogonal, Group::kUnitary, Group::kSpecialOrthogonal, Group::kPermutation}) {
    value = group;
    if (word == name_of(group)) return;
  }
  refuse(given, name, "'orthogonal', 'unitary', 'special-orthogonal' or 'permutation'");
}

void from_python(nb::handle given, const char* name, std::vector<std::int64_t>& values) {
  values.clear();
  for (const nb::handle item : items_of(given)) {
    read_whole(item, name, values.emplace_back(), "a whole number, or a list or range of them");
  }
}

void from_python(nb::handle given, const char* name, std::vector<double>& values) {
  values.clear();
  for (const nb::handle item : items_of(given)) from_python(item, name, values.emplace_back());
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

std::filesystem::path to_path(nb::handle given, const char* name) {
  std::filesystem::path path;
  from_python(given, name, path);
  return path;
}

nb::object to_python(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

nb::object to_python(const std::filesystem::path& path) {
  if (path.empty()) return nb::none();
  const nb::object name = nb::module_::import_("os").attr("fsdecode")(nb::bytes(path.c_str()));
  return nb::module_::import_("pathlib").attr("Path")(name);
}

nb::object to_numpy(Array&& array) {
  if (array.shape.empty()) return nb::none();
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  if (array.is_complex) return adopt<std::complex<double>>(std::move(array.values), shape);
  return adopt<double>(std::move(array.values), shape);
}

nb::object to_numpy(std::vector<double>&& values) {
  const std::size_t size = values.size();
  return adopt<double>(std::move(values), {size});
}

nb::object to_numpy(std::vector<std::int64_t>&& values) {
  const std::size_t size = values.size();
  return adopt<std::int64_t>(std::move(values), {size});
}

nb::dict dict_of(std::initializer_list<Entry> entries) {
  nb::dict dict;
  for (const Entry& entry : entries) dict[entry.name] = entry.value;
  return dict;
}

}  // namespace haarflow::python
