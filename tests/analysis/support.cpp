#include "tests/analysis/support.hpp"

#include <zlib.h>

#include <random>
#include <sstream>
#include <stdexcept>

#include "tests/support/files.hpp"

namespace haarflow::test {
namespace {

template <class T>
T load(const std::string& bytes, std::size_t place) {
  T value{};
  std::memcpy(&value, bytes.substr(place, sizeof(T)).data(), std::min(sizeof(T), bytes.size() - place));
  return value;
}

StoredArray parse_npy(const std::string& bytes) {
  const std::size_t start = 10 + load<std::uint16_t>(bytes, 8);
  StoredArray array = {.type = bytes.substr(bytes.find("'descr': '") + 10, 4), .shape = {}, .values = {}};
  std::erase(array.type, '\'');
  std::istringstream shape(bytes.substr(bytes.find('(') + 1, start));
  std::size_t count = 1;
  for (std::int64_t extent = 0; shape >> extent; shape.ignore()) {
    array.shape.push_back(extent);
    count *= extent;
  }
  const std::size_t size = array.type == "<c16" ? 16 : 8;
  if (bytes.size() != start + count * size) throw std::runtime_error("an array does not fill its shape");
  for (std::size_t place = start; place < bytes.size(); place += size) {
    array.values.emplace_back(array.type == "<i8" ? load<std::int64_t>(bytes, place) : load<double>(bytes, place),
                              size == 16 ? load<double>(bytes, place + 8) : 0);
  }
  return array;
}

}  // namespace

Rows noise(int samples, int dim, unsigned seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  Rows rows(samples, Row(dim));
  for (Row& row : rows) {
    for (Number& x : row) x = normal(random);
  }
  return rows;
}

Rows correlated(int samples, int dim, unsigned seed) {
  Rows rows = noise(samples, dim, seed);
  for (Row& row : rows) {
    for (int j = 1; j < dim; ++j) row[j] += 0.9L * row[j - 1];
  }
  return in_units(rows, {});
}

Rows in_units(Rows rows, const std::vector<double>& units, const std::vector<double>& means) {
  for (Row& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) {
      row[j] =
          static_cast<double>(row[j].real() * (j < units.size() ? units[j] : 1) + (j < means.size() ? means[j] : 0));
    }
  }
  return rows;
}

std::string npy_of(const Rows& rows) {
  std::vector<double> values;
  for (const Row& row : rows) {
    for (const Number& x : row) values.push_back(static_cast<double>(x.real()));
  }
  return npy({std::ssize(rows), std::ssize(rows[0])}, bytes_of(values));
}

Split split_of(const Rows& rows) {
  const std::size_t dim = rows[0].size();
  const auto n = static_cast<long double>(rows.size());
  Row mean(dim);
  for (const Row& row : rows) {
    for (std::size_t j = 0; j < dim; ++j) mean[j] += row[j] / n;
  }
  Rows c(dim, Row(dim));
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < dim * dim; ++i) {
      c[i / dim][i % dim] += (row[i / dim] - mean[i / dim]) * std::conj(row[i % dim] - mean[i % dim]) / n;
    }
  }
  long double squares = 0;
  long double trace = 0;
  long double log_diagonal = 0;
  for (std::size_t j = 0; j < dim; ++j) {
    squares += std::norm(mean[j]);
    trace += c[j][j].real();
    log_diagonal += std::log(c[j][j].real());
  }
  long double log_det = 0;
  for (std::size_t k = 0; k < dim; ++k) {
    log_det += std::log(c[k][k].real());
    for (std::size_t i = k + 1; i < dim; ++i) {
      for (std::size_t j = k + 1; j < dim; ++j) c[i][j] -= c[i][k] * c[k][j] / c[k][k];
    }
  }
  const auto half = [](long double x) { return static_cast<double>(x / 2); };
  return {half(squares), half(trace - dim - log_diagonal), half(log_diagonal - log_det),
          half(dim * std::log(trace / dim) - log_det)};
}

Rows StoredArray::matrix(std::int64_t index) const {
  const std::int64_t height = shape[shape.size() - 2];
  const std::int64_t width = shape.back();
  Rows rows(height, Row(width));
  for (std::int64_t i = 0; i < height * width; ++i) rows[i / width][i % width] = values.at(index * height * width + i);
  return rows;
}

std::map<std::string, StoredArray> read_npz(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  std::map<std::string, StoredArray> arrays;
  for (std::size_t place = 0; bytes.compare(place, 4, "PK\3\4") == 0;) {
    const std::string name = bytes.substr(place + 30, load<std::uint16_t>(bytes, place + 26));
    const std::size_t start = place + 30 + name.size() + load<std::uint16_t>(bytes, place + 28);
    const std::string entry = bytes.substr(start, load<std::uint32_t>(bytes, place + 22));
    if (crc32(0, reinterpret_cast<const Bytef*>(entry.data()), entry.size()) !=
        load<std::uint32_t>(bytes, place + 14)) {
      throw std::runtime_error(name + " has a wrong CRC");
    }
    arrays[name.substr(0, name.rfind(".npy"))] = parse_npy(entry);
    place = start + entry.size();
  }
  return arrays;
}

Rows times(const Rows& a, const Rows& b) {
  Rows c(a.size(), Row(b[0].size()));
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t k = 0; k < b.size(); ++k) {
      for (std::size_t j = 0; j < b[0].size(); ++j) c[i][j] += a[i][k] * b[k][j];
    }
  }
  return c;
}

}  // namespace haarflow::test
