#include "host/formats/writer.hpp"
#include <png.h>
#include <csetjmp>

namespace haarflow {

double OutputLayout::bytes() const {
  double product = (is_complex ? 2 : 1) * (is_single ? sizeof(float) : sizeof(double));
  for (const std::int64_t extent : shape) product *= static_cast<double>(extent);
  return product;
}

std::string OutputLayout::preamble() const {
  return npy_preamble(is_single ? (is_complex ? "c8" : "f4") : (is_complex ? "c16" : "f8"), shape);
}

ArrayWriter::ArrayWriter(const OutputLayout& layout, Array& array, const std::string& what) {
  check_fits_in_memory(layout.bytes(), what, "write to a file instead, or ask for less");
  array = {layout.shape, layout.is_complex, std::vector<double>(static_cast<Index>(layout.bytes()) / sizeof(double))};
  write_bytes_ = [data = reinterpret_cast<char*>(array.values.data())](Index offset, std::string_view bytes) {
    std::memcpy(data + offset, bytes.data(), bytes.size());
  };
}

ArrayWriter::ArrayWriter(const OutputLayout& layout, AtomicFile& file) {
  if (layout.bytes() >= 0x1p53) {
    reject("{} would take {}, more than a file can hold; ask for less", file.path().string(),
           format_bytes(layout.bytes()));
  }
  const std::string header = layout.preamble();
  file.reserve(std::ssize(header) + static_cast<Index>(layout.bytes()));
  file.write_at(0, header);
  write_bytes_ = [&file, start = std::ssize(header)](Index offset, std::string_view bytes) {
    file.write_at(start + offset, bytes);
  };
}

namespace {

template <class Number>
void append_shortest(std::string& text, Number value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

using namespace std::string_view_literals;

constexpr png_byte kLineGrey = 96;
constexpr Index kMaxSide = 1'000'000;  ///< What libpng, and so most viewers, will open.

struct Picture {
  Index width = 0;
  Index height = 0;
  std::vector<png_byte> pixels = {};
};

png_byte grey(double value) { return value > 0 ? static_cast<png_byte>(std::lround(255 * std::min(value, 1.0))) : 0; }

Picture draw(std::span<const double> images, Index side, Index per_row, Index zoom) {
  const Index count = std::ssize(images) / (side * side);
  const Index pitch = side * zoom + 1;
  Picture picture = {.width = std::min(per_row, count) * pitch - 1,
                     .height = (count + per_row - 1) / per_row * pitch - 1};
  if (count == 0 || std::max(picture.width, picture.height) > kMaxSide) {
    reject("{} images do not make a PNG sheet; change ⟨count⟩, or write .npy", count);
  }
  check_fits_in_memory(2.0 * picture.width * picture.height, "the PNG sheet", "lower ⟨count⟩");
  picture.pixels.assign(picture.width * picture.height, kLineGrey);
  for (Index image = 0; image < count; ++image) {
    png_byte* const corner = &picture.pixels[(image / per_row * picture.width + image % per_row) * pitch];
    for (Index y = 0; y < side * zoom; ++y) {
      const std::span<const double> row = images.subspan((image * side + y / zoom) * side, side);
      for (Index x = 0; x < side; ++x) std::fill_n(corner + y * picture.width + x * zoom, zoom, grey(row[x]));
    }
  }
  return picture;
}

/// No exception may pass through libpng.
void append(png_structp png, png_bytep bytes, std::size_t count) {
  bool appended = true;
  try {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(bytes), count);
  } catch (const std::bad_alloc&) {
    appended = false;
  }
  if (!appended) png_longjmp(png, 1);
}

/// libpng reports a failure by longjmp(), so nothing here has a destructor.
bool encode(png_structp png, png_infop info, const Picture& picture, std::string& file) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;
  png_set_write_fn(png, &file, append, [](png_structp) {});
  png_set_IHDR(png, info, picture.width, picture.height, /*bit_depth=*/8, PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_text text = {};
  text.compression = PNG_TEXT_COMPRESSION_NONE;
  text.key = const_cast<char*>("Software");
  text.text = const_cast<char*>("haarflow");
  png_set_text(png, info, &text, 1);
  png_write_info(png, info);
  for (Index y = 0; y < picture.height; ++y) png_write_row(png, &picture.pixels[y * picture.width]);
  png_write_end(png, nullptr);
  return true;
}

}  // namespace

CsvWriter::CsvWriter(AtomicFile& file, std::string_view header) : file_(file), text_(std::string(header) + '\n') {}

void CsvWriter::flush() {
  file_.append(text_);
  text_.clear();
}

void CsvWriter::end_row() {
  if (text_ == "," || text_.ends_with("\n,")) text_.insert(text_.size() - 1, "\"\"");  // A blank line would be no row.
  text_.back() = '\n';
  if (text_.size() >= kBufferBytes) flush();
}

void CsvWriter::row_of(const Fields& fields) {
  const auto add_cell = [&]<class T>(const T* cell) {
    if constexpr (std::is_same_v<T, Index> || std::is_same_v<T, double> || std::is_same_v<T, std::string>)
      start_row(*cell);
    if constexpr (std::is_same_v<T, Group>) start_row(name_of(*cell));
  };
  for (const Field& field : fields) std::visit(add_cell, field.value);
  end_row();
}

std::string CsvWriter::header_of(const Fields& fields) {
  std::string header;
  for (const Field& field : fields) {
    if (!std::holds_alternative<Array*>(field.value)) header.append(header.empty() ? "" : ",").append(field.name);
  }
  return header;
}

void CsvWriter::add(Index value) { append_shortest(text_, value); }

void CsvWriter::add(double value) {
  if (std::isnan(value)) return;
  if (!marks_next_ || std::isinf(value)) return append_shortest(text_, value);
  marks_next_ = false;
  std::array<char, 32> digits{};
  text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific).ptr);
  const std::size_t exponent = text_.rfind('e') + 2;
  text_.insert(exponent, exponent + 4 - text_.size(), '0');
}

bool CsvWriter::is_marked(std::string_view start) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (const char* zero : {"e+0", "e-0"}) {
    for (std::size_t at = start.find(zero); at != std::string_view::npos; at = start.find(zero, at + 1)) {
      if (at + 6 < start.size() && std::ranges::all_of(start.substr(at + 3, 3), is_digit) &&
          (start[at + 6] == ',' || start[at + 6] == '\n'))
        return true;
    }
  }
  return false;
}

void CsvWriter::add(std::string_view text) {
  const bool quoted = text.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  if (quoted) text_ += '"';
  if (text.find_first_of("=+-@\t\r") == 0) text_ += '\'';  // A spreadsheet would run the rest as a formula.
  for (const char c : valid_utf8(text)) text_.append(c == '"' ? 2 : 1, c);
  if (quoted) text_ += '"';
}

std::string png_sheet(std::span<const double> images, Index side, Index per_row, Index zoom) {
  const Picture picture = draw(images, side, per_row, zoom);
  std::string file;
  png_structp png = png_create_write_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp failed, png_const_charp) { png_longjmp(failed, 1); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  const bool encoded = info != nullptr && encode(png, info, picture, file);
  png_destroy_write_struct(&png, &info);
  if (!encoded) fail_with("libpng cannot make the picture; free some memory");
  return file;
}

bool is_our_png(const std::string& path) {
  const std::string start = first_bytes(path, 64);  // The signature, the header chunk and the text chunk.
  return start.starts_with("\x89PNG") && start.find("tEXtSoftware\0haarflow"sv) != std::string::npos;
}

}  // namespace haarflow
