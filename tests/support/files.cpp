#include "tests/support/files.hpp"

#include <zlib.h>

#include <bit>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace haarflow::test {

static_assert(std::endian::native == std::endian::little);

TemporaryFolder::TemporaryFolder() {
  std::string name = (std::filesystem::temp_directory_path() / "haarflow-test-XXXXXX").string();
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::write(std::string_view name, std::string_view bytes) const {
  std::filesystem::path path = path_ / name;
  std::ofstream file(path, std::ios::binary);
  file << bytes << std::flush;
  if (!file) throw std::runtime_error("cannot write " + path.string());
  return path;
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

std::string npy_with_dict(std::string_view dict, std::string_view payload, const NpyStyle& style) {
  const std::size_t length_bytes = style.version == 1 ? 2 : 4;
  std::string file = "\x93NUMPY";
  file += {static_cast<char>(style.version), '\0'};
  std::string header(dict);
  while ((file.size() + length_bytes + header.size() + 1) % style.alignment != 0) header += ' ';
  header += '\n';
  file += bytes_of<std::size_t>({header.size()}).substr(0, length_bytes);
  return file.append(header).append(payload);
}

std::string npy(const std::vector<std::int64_t>& shape, std::string_view payload, const NpyStyle& style) {
  std::ostringstream dict;
  dict << "{'descr': '" << style.descr << "', 'fortran_order': " << (style.fortran_order ? "True" : "False")
       << ", 'shape': (";
  for (std::size_t axis = 0; axis < shape.size(); ++axis) dict << (axis > 0 ? ", " : "") << shape[axis];
  dict << (shape.size() == 1 ? "," : "") << "), }";
  return npy_with_dict(dict.str(), payload, style);
}

std::string idx(const std::vector<std::int64_t>& shape, std::string_view payload, int type) {
  std::string file = {'\0', '\0', static_cast<char>(type), static_cast<char>(shape.size())};
  file += bytes_of(std::vector<std::uint32_t>(shape.begin(), shape.end()), /*big_endian=*/true);
  return file.append(payload);
}

std::string gzip(std::string_view bytes) {
  z_stream stream = {};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::runtime_error("cannot start zlib");
  }
  std::string input(bytes);
  std::string output(deflateBound(&stream, input.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(input.data());
  stream.avail_in = input.size();
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = output.size();
  const int status = deflate(&stream, Z_FINISH);
  output.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw std::runtime_error("cannot compress");
  return output;
}

std::string text_table(const std::vector<double>& values, std::int64_t columns, char delimiter, int digits) {
  std::ostringstream text;
  text.precision(digits);
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    text << values[i] << ((i + 1) % columns == 0 ? '\n' : delimiter);
  return text.str();
}

}  // namespace haarflow::test
