#include <cmath>

#include "tests/dataset/fixture.hpp"

namespace haarflow::test {
namespace {

using Images = WithDatasets;

std::string header(std::string_view before, std::string_view after) {
  std::string line(before);
  for (int i = 0; i < 784; ++i) line += (i > 0 ? ",p" : "p") + std::to_string(i);
  return line.append(after) + '\n';
}

TEST_F(Images, WholeNumbersUpTo255AreBytesInEveryShapeAndOrder) {
  const std::string wide = bytes_of(numbers_of<std::int64_t>(upright(30)));
  for (const Places& shape : {Places{30, 28, 28}, {30, 1, 28, 28}, {30, 28, 28, 1}, {30, 784}}) {
    EXPECT_TRUE(holds(read(idx(shape, upright(30))), upright(30)));
    EXPECT_TRUE(holds(read(npy(shape, wide, {"<i8"})), upright(30)));
  }
  EXPECT_TRUE(holds(read(npy({1, 28, 28}, sideways(1), {.descr = "|u1", .fortran_order = true})), upright(1)));
}

TEST_F(Images, FloatsStayAsTheyAre) {
  const std::vector<float> pixels = numbers_of<float>(upright(2), 256);
  const Dataset data = read(npy({2, 28, 28}, bytes_of(pixels), {"<f4"}));
  EXPECT_EQ(std::get<std::vector<float>>(data.parts().values), pixels);
  EXPECT_EQ(fingerprint(data), fingerprint(Dataset::from_images(pixels)));
  EXPECT_FALSE(read(npy({2, 784}, bytes_of(pixels), {"<f4"})).is_images());

  EXPECT_EQ(values_of(read(npy({2, 28, 28}, bytes_of(numbers_of(upright(2)))))), numbers_of(upright(2)));
  EXPECT_TRUE(warned({"reach 250", "divide them by 255"}));
  read(idx({1, 28, 28}, std::string(784, '\1')));
  EXPECT_TRUE(warned({"no pixel is above 1"}));
}

TEST_F(Images, TextHasALabelFirstOrNamedOrNone) {
  const std::string images = upright(3);
  EXPECT_TRUE(holds(read(pixel_rows(images)), images));
  EXPECT_TRUE(holds(read(pixel_rows(images, "7,")), images));
  EXPECT_TRUE(holds(read(header("label,", "") + pixel_rows(images, "7,")), images));
  EXPECT_TRUE(holds(read(header("", ",class") + pixel_rows(images, "", ",7")), images));
  const std::string short_rows = header("", "") + pixel_rows(images);
  EXPECT_TRUE(refused("label" + short_rows.substr(2), {"783 pixels", "column 1 ('label')"}));

  std::string blank_corners = images;
  for (Index i = 0; i < 3; ++i) blank_corners[i * 784] = 0;
  const std::string label_last =
      pixel_rows(blank_corners.substr(0, 784), "", ",3") + pixel_rows(blank_corners.substr(784), "", ",5");
  read(label_last);
  EXPECT_TRUE(warned({"first column is taken as the label", "--drop 785"}));
  options.file.drop = {"785"};
  EXPECT_TRUE(holds(read(label_last), blank_corners));
}

TEST_F(Images, ALateValueThatIsNoByteMakesATableAndLosesNothing) {
  Values values = numbers_of(upright(50));
  values[49 * 784 + 4] = 0.5;
  const Dataset data = read(text_table(values, 784));
  EXPECT_TRUE(warned({"row 50, column 5 is 0.5", "a table"}));
  EXPECT_FALSE(data.is_images());
  EXPECT_EQ(values_of(data), values);
}

TEST_F(Images, EveryPixelMustBeThere) {
  Values values = numbers_of(upright(2), 255);
  values[784 + 30] = NAN;
  EXPECT_TRUE(refused(npy({2, 28, 28}, bytes_of(values)), {"row 2, column 31 is missing"}));
  const std::vector<float> floats(values.begin(), values.end());
  EXPECT_TRUE(refuses([&] { Dataset::from_images(floats); }, {"row 2, column 31", "NaN"}));
  values[784 + 30] = 1e300;
  EXPECT_TRUE(refused(npy({2, 28, 28}, bytes_of(values)), {"row 2, column 31", "1e+300"}));

  std::string text = pixel_rows(upright(3), "7,");
  text.erase(text.rfind(',') + 1);
  EXPECT_TRUE(refused(text, {"line 3, column 785 is missing"}));
}

TEST_F(Images, WhatDoesNotFitThemIsRefused) {
  EXPECT_TRUE(refused(idx({2, 32, 32}, std::string(2048, 'a')), {"(2, 32, 32)", "28 x 28", "table", "(2, 1024)"}));
  EXPECT_TRUE(refused(idx({1, 28, 28, 3}, upright(3)), {"(1, 28, 28, 3)", "grey"}));
  EXPECT_TRUE(refused(idx({1, 14, 56}, upright(1)), {"(1, 14, 56)"}));
  EXPECT_TRUE(refuses([] { Dataset::from_images(std::vector<std::uint8_t>(1024)); }, {"1024 values", "28 x 28"}));
  options.file.drop = {"1"};
  EXPECT_TRUE(refused(idx({1, 28, 28}, upright(1)), {"--columns and --drop do not apply"}));
  options.file = {.header = true};
  EXPECT_TRUE(refused(idx({1, 28, 28}, upright(1)), {"is not text"}));
}

TEST_F(Images, AFlowForImagesScoresRowsOf784Floats) {
  const Values values = numbers_of(upright(2), 256);
  for (const std::string& bytes : {npy({2, 784}, bytes_of(values)), text_table(values, 784)}) {
    for (const Dataset& data : {conform(read(bytes), {}), read_for(file(bytes), options, {}, monitor)}) {
      EXPECT_TRUE(data.is_images());
      EXPECT_TRUE(data.parts().columns.places.empty());
      EXPECT_EQ(values_of(data), values);
    }
  }
  EXPECT_TRUE(refuses([&] { conform(read("1,2\n3,4\n"), {}); }, {"table of 2 columns", "fitted to images"}));
}

TEST_F(Images, AFlowForATableTakesRowsOfBytesAsNumbers) {
  const Columns columns = Dataset::from_table(Values(784), 784).parts().columns;
  for (const std::string& bytes : {idx({2, 784}, upright(2)), pixel_rows(upright(2))}) {
    EXPECT_EQ(values_of(read_for(file(bytes), options, columns, monitor)), numbers_of(upright(2)));
    EXPECT_TRUE(refuses([&] { conform(read(bytes), columns); }, {"holds images", "fitted to a table"}));
  }
}

TEST_F(Images, ReadingCanBeCancelled) {
  monitor.progress = [](const Progress&) { return false; };
  EXPECT_THROW(read(idx({2, 28, 28}, upright(2))), Cancelled);
}

}  // namespace
}  // namespace haarflow::test
