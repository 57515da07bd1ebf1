// .npy, IDX, gzip, pipes and foreign formats.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <thread>

#include "tests/io/reader_fixture.hpp"

namespace haarflow::test {
namespace {

using namespace std::string_literals;
using Shape = std::vector<Index>;

const Values kSix = {1, 2, 3, 4, 5, 6};

class BinaryReader : public WithReader {
 protected:
  template <class T>
  void expect_type(const std::string& code, int idx_type = 0) {
    using Limits = std::numeric_limits<std::conditional_t<(sizeof(T) > 8), double, T>>;
    const std::vector<T> stored = {0, 1, 100, Limits::lowest(), Limits::max(), Limits::min()};
    const Values expected(stored.begin(), stored.end());
    EXPECT_EQ(read(npy({2, 3}, bytes_of(stored), {.descr = '<' + code})).values, expected) << code;
    EXPECT_EQ(read(npy({2, 3}, bytes_of(stored, true), {.descr = '>' + code})).values, expected) << code;
    if (idx_type == 0) return;
    const Array array = read(idx({2, 1, 3}, bytes_of(stored, true), idx_type));
    EXPECT_EQ(array.values, expected) << code;
    EXPECT_EQ(array.layout.shape, (Shape{2, 1, 3}));
    EXPECT_EQ(array.layout.is_unsigned_bytes, code == "u1");
  }
};

TEST_F(BinaryReader, ReadsEveryTypeInBothByteOrders) {
  expect_type<std::uint8_t>("u1", 0x08);
  expect_type<std::int8_t>("i1", 0x09);
  expect_type<std::int16_t>("i2", 0x0B);
  expect_type<std::int32_t>("i4", 0x0C);
  expect_type<float>("f4", 0x0D);
  expect_type<double>("f8", 0x0E);
  expect_type<std::int64_t>("i8");
  expect_type<std::uint16_t>("u2");
  expect_type<std::uint32_t>("u4");
  expect_type<std::uint64_t>("u8");
  expect_type<long double>('f' + std::to_string(sizeof(long double)));
  EXPECT_EQ(read(npy({3}, "\0\1\xFF"s, {.descr = "|b1"})).values, (Values{0, 1, 1}));
}

TEST_F(BinaryReader, ReadsHalfPrecision) {
  const std::vector<std::uint16_t> bits = {0x3C00, 0xC100, 0x7BFF, 0x0001, 0x03FF, 0x0400, 0xFC00};
  const Values expected = {1, -2.5, 65504, 0x1p-24, 1023 * 0x1p-24, 0x1p-14, -HUGE_VAL};
  EXPECT_EQ(read(npy({7}, bytes_of(bits), {.descr = "<f2"})).values, expected);
  EXPECT_EQ(read(npy({7}, bytes_of(bits, true), {.descr = ">f2"})).values, expected);
  EXPECT_TRUE(std::isnan(read(npy({1}, "\x01\x7E", {.descr = "<f2"})).values[0]));
}

TEST_F(BinaryReader, ReadsComplexValues) {
  const Array single = read(npy({3}, bytes_of<float>({1, 2, 3, 4, 5, 6}, true), {.descr = ">c8"}));
  EXPECT_TRUE(single.layout.is_complex);
  EXPECT_EQ(single.values, kSix);
  EXPECT_EQ(single.rounding, std::numeric_limits<float>::epsilon());
  EXPECT_EQ(read(npy({2, 2}, bytes_of<double>({1, 2, 5, 6, 3, 4, 7, 8}), {"<c16", true})).values,
            (Values{1, 2, 3, 4, 5, 6, 7, 8}));
}

TEST_F(BinaryReader, ReadsEveryStyleOfHeader) {
  for (const int version : {1, 2, 3}) {
    EXPECT_EQ(read(npy({2, 3}, bytes_of(kSix), {.version = version, .alignment = 512})).values, kSix);
  }
  const Array array = read(npy_with_dict(R"({"shape":(3L,2L),"fortran_order":False,"descr":"=f8"})", bytes_of(kSix)));
  EXPECT_EQ(array.layout.shape, (Shape{3, 2}));
  EXPECT_EQ(array.values, kSix);
}

TEST_F(BinaryReader, PutsFortranOrderInRowOrder) {
  // The last shape takes two bands.
  for (const Shape& n : {Shape{2, 3, 4, 5}, Shape{1, 3, 1, 2}, Shape{1, 1, 7, 1}, Shape{36'000, 2, 3, 5}}) {
    Values stored;
    for (Index l = 0; l < n[3]; ++l) {
      for (Index k = 0; k < n[2]; ++k) {
        for (Index j = 0; j < n[1]; ++j) {
          for (Index i = 0; i < n[0]; ++i) stored.push_back(((i * n[1] + j) * n[2] + k) * n[3] + l);
        }
      }
    }
    Values expected(stored.size());
    std::iota(expected.begin(), expected.end(), 0);
    const std::string bytes = npy(n, bytes_of(stored), {.fortran_order = true});
    const Array array = read_path(file(bytes), 9999);
    EXPECT_TRUE(array.values == expected) << n[0];
    EXPECT_EQ(array.source.bytes, std::ssize(bytes));
    EXPECT_TRUE(read(gzip(bytes)).values == expected) << n[0];
  }
}

TEST_F(BinaryReader, RefusesSizesThatTheFileDoesNotBearOut) {
  const std::string whole = npy({2, 3}, bytes_of(kSix));
  for (const auto pack : {+[](std::string_view bytes) { return std::string(bytes); }, gzip}) {
    EXPECT_TRUE(refused(pack(whole.substr(0, whole.size() - 1)), {"cut short", "48 bytes", "holds 47"}));
    EXPECT_TRUE(refused(pack(whole + '\0'), {"trailing data"}));
    EXPECT_TRUE(refused(pack(npy({2, 3}, bytes_of(kSix) + 'x', {.fortran_order = true})), {"trailing data"}));
    EXPECT_TRUE(refused(pack(npy({1L << 32, 1L << 32}, "")), {"more than any file holds"}));
    EXPECT_TRUE(refused(pack(npy({1L << 40, 3}, bytes_of(kSix))), {"cut short"}));
    EXPECT_TRUE(refused(pack(npy({1000, 1000}, bytes_of(kSix), {.fortran_order = true})), {"cut short"}));
    EXPECT_TRUE(refused(pack("\x93NUMPY\2\0\xFF\xFF\xFF\xFF{"s), {"4294967295 bytes long"}));
    EXPECT_TRUE(refused(pack(whole.substr(0, 30)), {"header is cut short"}));
    EXPECT_TRUE(refused(pack(idx({60'000, 28, 28}, "abc")), {"cut short", "(60000, 28, 28)"}));
    EXPECT_TRUE(refused(pack(idx({0xFFFFFFFF, 0xFFFFFFFF, 9}, "")), {"more than any file holds"}));
    EXPECT_TRUE(refused(pack(idx({1, 2}, "abc")), {"trailing data"}));
    EXPECT_TRUE(refused(pack(idx({1, 2}, "").substr(0, 10)), {"IDX header is cut short"}));
  }
}

TEST_F(BinaryReader, RefusesArraysThatAreNotOfNumbers) {
  EXPECT_TRUE(refused(npy({0, 3}, ""), {"no values", "(0, 3)"}));
  EXPECT_TRUE(refused(npy({}, "12345678"), {"single number"}));
  EXPECT_TRUE(refused(npy({-1, 3}, ""), {"malformed"}));
  EXPECT_TRUE(refused(npy({1}, "", {.version = 4}), {"version 4.0"}));
  EXPECT_TRUE(refused(npy({1}, "", {.descr = "|O"}), {"Python objects"}));
  EXPECT_TRUE(refused(npy({1}, "", {.descr = "<U3"}), {"strings"}));
  for (const char* descr : {"<M8[s]", "<f3", "<f8x", "<c32", "<c9", "<i16", "<f", ""}) {
    EXPECT_TRUE(refused(npy({1}, "12345678", {.descr = descr}), {"of type", descr}));
  }
  EXPECT_TRUE(refused(npy_with_dict("{'descr': [('a', '<f8')], 'shape': (1,)}", ""), {"structured"}));
  for (const char* dict :
       {"{'descr': '<f8', 'shape': (1,)}", "{'shape': (1,), 'shape': (1,), 'descr': '<f8'}", "{'descr",
        "{'descr': '<f8', 'fortran_order': 1, 'shape': (1,)}", "{'shape': (99999999999999999999,)}"}) {
    EXPECT_TRUE(refused(npy_with_dict(dict, "12345678"), {"malformed"}));
  }
}

TEST_F(BinaryReader, ReadsGzipMembersAndRefusesBrokenStreams) {
  const std::string whole = npy({2, 3}, bytes_of(kSix));
  EXPECT_EQ(read(gzip(whole.substr(0, 3)) + gzip("") + gzip(whole.substr(3))).values, kSix);
  for (const std::string& packed : {gzip(whole), gzip("1 2 3\n4 5 6\n")}) {
    EXPECT_EQ(read(packed).values, kSix);
    for (std::size_t size = 2; size < packed.size(); ++size) {
      EXPECT_TRUE(refused(packed.substr(0, size), {"gzip stream is cut short"}));
    }
    std::string bad_checksum = packed;
    bad_checksum[packed.size() - 6] ^= 1;
    EXPECT_TRUE(refused(bad_checksum, {"gzip stream is corrupt"}));
    EXPECT_TRUE(refused(packed + "7 8 9\n", {"after its gzip stream"}));
  }
}

TEST_F(BinaryReader, NamesOtherFormats) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "is empty"},
      {"PK\3\4\x14", "zip archive"},
      {"MATLAB 5.0 MAT-file", ".mat"},
      {"\x89HDF\r\n\x1A\n", "HDF5"},
      {"\n <!DOCTYPE html><title>404</title>", "HTML"},
      {"BZh91AY&SY", "bzip2"},
      {"\xFD\x37zXZ\0\0"s, "xz"},
      {"\x28\xB5\x2F\xFD", "zstd"},
      {"\xFF\xFE\0\0"s, "UTF-32"},
      {std::string(257, 'a') + "ustar\0"s, "tar"},
      {"1,2\n\1\2\3", "binary data"},
      {"\0\0\x0A\1\0\0\0\1x"s, "binary data"},
  };
  for (const auto& [bytes, name] : cases) {
    EXPECT_TRUE(refused(bytes, {name}));
    EXPECT_TRUE(refused(gzip(bytes), {name}));
  }
  EXPECT_TRUE(refused(gzip(gzip("1 2")), {"gzipped twice"}));
  EXPECT_TRUE(refuses([&] { read_path(folder.path()); }, {"is a folder"}));
  EXPECT_TRUE(refuses([&] { read_path(folder.path() / "no\x1B"); }, {"no\\x1b: cannot be opened", "No such file"}));
}

TEST_F(BinaryReader, HashesTheStoredBytes) {
  const SourceFile source = read("1 2\n").source;
  EXPECT_EQ(source.sha256, "f251ddc12234e0da8d3b778bd0f7463fb477f16f47757f5617dc8b4ff4d4f14a");  // By sha256sum.
  EXPECT_EQ(source.bytes, 4);
  EXPECT_EQ(source.path, (folder.path() / "sample.dat").string());
  const std::string packed =
      "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x33\x54\x30\xE2\x02\x00\x57\xBB\x3B\x5C\x04\x00\x00\x00"s;
  EXPECT_EQ(read(packed).source.sha256, "77b6da3700a8ce09230efa3b83a740c43f245054a841fef0d4b8fcda9369026d");
}

TEST_F(BinaryReader, ReadsStandardInputFromAPipeThatDrips) {
  const std::string bytes = npy({2, 3}, bytes_of<double>({1, 4, 2, 5, 3, 6}), {.fortran_order = true});
  for (const std::string& sent : {bytes, gzip(bytes), "a,b\r\n1,2\r\n3,4\r\n5,6"s}) {
    int ends[2] = {};
    ASSERT_EQ(::pipe(ends), 0);
    const int saved = ::dup(STDIN_FILENO);
    ::dup2(ends[0], STDIN_FILENO);
    const std::jthread writer([&] {
      for (const char byte : sent) EXPECT_EQ(::write(ends[1], &byte, 1), 1);
      ::close(ends[1]);
    });
    const Array array = read_path("-");
    ::dup2(saved, STDIN_FILENO);
    ::close(saved);
    ::close(ends[0]);
    EXPECT_EQ(array.values, kSix);
    EXPECT_EQ(array.source.sha256, read(sent).source.sha256);
  }
}

TEST_F(BinaryReader, CanBeCancelledWhileAPipeIsSilent) {
  const std::filesystem::path path = folder.path() / "pipe";
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  monitor.progress = [](const Progress&) { return false; };
  EXPECT_THROW(open_array(path, monitor), Cancelled);
}

TEST_F(BinaryReader, DamagedFilesAreRefusedOrKeepToTheirShape) {
  std::mt19937 random(1);
  const std::string samples[] = {npy({2, 3}, bytes_of(kSix), {.fortran_order = true}), idx({2, 3}, "abcdef"),
                                 "a,\"b c\"\r\n1.5,\"2\"\n#\n+3,4e1\n", "1 2\t3\n4 5 6"};
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = samples[trial % 4];
    constexpr std::string_view kLikely = "0123456789,;\t \"'()\n\r#";
    bytes[random() % bytes.size()] = trial % 3 == 0 ? static_cast<char>(random()) : kLikely[random() % kLikely.size()];
    try {
      const Array array = read(bytes);
      const Index row = array.layout.row_size() * (array.layout.is_complex ? 2 : 1);
      const Index rows = array.layout.shape[0] == kUnknownRows ? std::ssize(array.values) / row : array.layout.shape[0];
      EXPECT_EQ(std::ssize(array.values), rows * row);
    } catch (const InvalidArgument& error) {
      EXPECT_TRUE(std::ranges::none_of(std::string_view(error.what()), [](unsigned char c) { return c < ' '; }));
    }
  }
  warnings.clear();
}

}  // namespace
}  // namespace haarflow::test
