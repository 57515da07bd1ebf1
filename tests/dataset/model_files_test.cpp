// Safetensors files and PNG sheets.
#include <png.h>

#include <cmath>

#include "host/formats/safetensors.hpp"
#include "host/formats/writer.hpp"
#include "tests/dataset/fixture.hpp"

namespace haarflow::test {
namespace {

std::string with_header(std::string_view json, std::string_view data = "") {
  return bytes_of<std::uint64_t>({json.size()}).append(json).append(data);
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets,
                  const std::string& type = "F32") {
  return '"' + name + R"(":{"dtype":")" + type + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

class Safetensors : public WithFiles {
 protected:
  std::string written(const TensorMetadata& metadata) const {
    const std::vector<Tensor> tensors = {{"w", {3, 1}, std::span(weights)},
                                         {"mean", {2}, std::span(mean)},
                                         {"step", {}, std::span(step)},
                                         {"none", {0, 4}, std::span<const float>()}};
    AtomicFile out(folder.path() / "model");
    write_safetensors(out.appender(), metadata, tensors);
    out.commit();
    return read_file(out.path());
  }

  testing::AssertionResult refused(std::string_view bytes, std::string_view phrase) const {
    return refuses([&] { const SafetensorsFile opened(file(bytes)); }, {"sample.dat: ", phrase});
  }

  const std::vector<float> weights = {1.5F, -2, 3};
  const Values mean = {0.1, 1e300};
  const Places step = {-7};
};

TEST_F(Safetensors, EverythingComesBack) {
  const TensorMetadata metadata = {{"a", "\"\xC3\xA9\"\n"}, {"latin", "\xE9t\xE9"}, {"b", "haarflow-hex:41"}};
  const SafetensorsFile opened(file(written(metadata)));
  for (const auto& [key, value] : metadata) EXPECT_EQ(opened.metadata().at(key), value);
  EXPECT_EQ(opened.read<float>("w", {3, 1}), weights);
  EXPECT_EQ(opened.read<double>("mean", {2}), mean);
  EXPECT_EQ(opened.read<std::int64_t>("step", {}), step);
  EXPECT_TRUE(opened.read<float>("none", {0, 4}).empty());
  EXPECT_EQ(written(opened.metadata()), written(metadata));
  EXPECT_TRUE(refuses([&] { opened.read<float>("w", {3}); }, {"sample.dat", "'w'", "(3, 1)"}));
  EXPECT_TRUE(refuses([&] { opened.read<double>("step", {}); }, {"I64", "F64"}));
  EXPECT_TRUE(refuses([&] { opened.shape("v"); }, {"no tensor 'v'"}));
}

TEST_F(Safetensors, TheBytesAreTheFormatsAndAligned) {
  const std::string bytes = written({});
  const std::string data = bytes_of(mean) + bytes_of(step) + bytes_of(weights);
  const std::string json = bytes.substr(8, bytes.size() - 8 - data.size());
  EXPECT_EQ(bytes, with_header(json, data));
  EXPECT_EQ(json.size() % 8, 0);
  EXPECT_TRUE(mentions(json, {R"("w":{"data_offsets":[24,36],"dtype":"F32","shape":[3,1]})"}));
}

TEST_F(Safetensors, EveryCutAndEveryChangeOfContentIsRefused) {
  const std::string bytes = written({{"depth", "4"}});
  for (std::size_t size = 1; size < bytes.size(); ++size) EXPECT_TRUE(refused(bytes.substr(0, size), "cut short"));
  EXPECT_TRUE(refused(bytes + ' ', "other bytes after"));
  for (const std::size_t at : {bytes.find("\"4\"") + 1, bytes.find("mean"), bytes.size() - 36, bytes.size() - 1}) {
    std::string changed = bytes;
    changed[at] ^= 1;
    EXPECT_TRUE(refused(changed, "checksum"));
  }
}

TEST_F(Safetensors, AForeignFileOpens) {
  const std::string tensors = entry("b", "1", "6,10") + ',' + entry("a", "2", "0,4", "BF16") + ',' +
                              entry("c", "1", "4,5", "BOOL") + ',' + entry("d", "", "5,6", "F8_E4M3");
  for (const char* metadata : {"", R"("__metadata__":null,)", R"("__metadata__":{"checksum":"theirs"},)"}) {
    const SafetensorsFile opened(file(with_header('{' + (metadata + tensors) + '}', "abcdef" + bytes_of<float>({2}))));
    EXPECT_EQ(opened.shape("a"), Places{2});
    EXPECT_EQ(opened.read<float>("b", {1}), std::vector<float>{2});
  }
}

TEST_F(Safetensors, AHostileHeaderIsRefused) {
  const auto with = [](const std::string& fields) { return with_header('{' + fields + '}', "abcdefgh"); };
  EXPECT_TRUE(refused(std::string(8, '\xFF') + "{}", "18446744073709551615 bytes"));
  EXPECT_TRUE(refused(with(entry("a", "2", "0,8") + ',' + entry("b", "1", "4,8")), "'b' overlaps"));
  EXPECT_TRUE(refused(with(entry("a", "1", "4,8")), "gap"));
  EXPECT_TRUE(refused(with(entry("a", "3", "0,8")), "does not match"));
  EXPECT_TRUE(refused(with(entry("a", "4294967296,4294967296", "0,0")), "larger than any file"));
  EXPECT_TRUE(refused(with(entry("a", "1000000000000", "0,4000000000000")), "cut short"));
  EXPECT_TRUE(refused(with(entry("a", "-2", "0,8")), "no valid shape"));
  EXPECT_TRUE(refused(with(entry("a", "2", "8,0")), "no valid data_offsets"));
  EXPECT_TRUE(refused(with(entry("a", "2", "0,8", "REAL")), "'REAL'"));
  EXPECT_TRUE(refused(with(R"("a":[])"), "no valid dtype"));
  EXPECT_TRUE(refused(with(R"("__metadata__":{"a":1})"), "not all text"));
  EXPECT_TRUE(refused(with("\"a\":" + std::string(100'000, '[')), "nested too deeply"));
  EXPECT_TRUE(refused(with("a"), "not valid JSON"));
}

TEST_F(Safetensors, OtherFormatsAreNamed) {
  EXPECT_TRUE(refused("", "is empty"));
  EXPECT_TRUE(refused("PK\3\4 archive/data.pkl", "PyTorch's .pt"));
  EXPECT_TRUE(refused("\x80\x02\x8a\x0a and a pickle", "PyTorch's older .pt"));
  EXPECT_TRUE(refused("<!DOCTYPE html>", "HTML"));
  EXPECT_TRUE(refused(npy({1}, "12345678"), ".npy"));
  EXPECT_TRUE(refused("step,epoch,loss\n", "not a safetensors file"));
}

using PngSheet = WithFiles;

TEST_F(PngSheet, ClipsZoomsAndPartsTheImages) {
  const std::string bytes = png_sheet(Values{0, 0.2, 1, 7, -1, NAN, 0.4, 0.6, 1, 1, 0, 0.8}, 2, 2, 2);
  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  ASSERT_TRUE(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  EXPECT_EQ(image.format, PNG_FORMAT_GRAY);
  std::string pixels(PNG_IMAGE_SIZE(image), '\0');
  ASSERT_TRUE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr));
  ASSERT_EQ((Places{image.width, image.height}), (Places{9, 9}));
  const auto row = [&](Index y) { return numbers_of(pixels.substr(9 * y, 9)); };
  EXPECT_EQ(row(1), (Values{0, 0, 51, 51, 96, 0, 0, 0, 0}));
  EXPECT_EQ(row(2), (Values{255, 255, 255, 255, 96, 102, 102, 153, 153}));
  EXPECT_EQ(row(4), Values(9, 96));
  EXPECT_EQ(row(8), (Values{0, 0, 204, 204, 96, 96, 96, 96, 96}));

  EXPECT_TRUE(is_our_png(file(bytes)));
  std::string theirs = bytes;
  theirs.replace(theirs.find("haarflow"), 8, "a camera");
  EXPECT_FALSE(is_our_png(file(theirs)));
}

}  // namespace
}  // namespace haarflow::test
