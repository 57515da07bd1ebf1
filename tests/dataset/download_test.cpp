// EMNIST and MNIST, as they are handed out.
#include <zip.h>

#include <map>

#include "tests/dataset/fixture.hpp"

namespace haarflow::test {
namespace {

using Members = std::map<std::string, std::string>;

constexpr const char* kTrain = "emnist-digits-train-images-idx3-ubyte";
constexpr const char* kTest = "emnist-digits-test-images-idx3-ubyte";

std::string emnist(Index count, Index seed = 0) { return idx({count, 28, 28}, sideways(count, seed)); }

Members nist_files() {
  return {{std::string("gzip/") + kTrain + ".gz", gzip(emnist(3))},
          {std::string("gzip/") + kTest + ".gz", gzip(emnist(2, 1))},
          {"gzip/emnist-digits-train-labels-idx1-ubyte.gz", gzip(idx({3}, "\1\2\3"))},
          {"gzip/emnist-digits-mapping.txt", "0 48\n"},
          {"gzip/emnist-letters-train-images-idx3-ubyte.gz", gzip(emnist(4, 2))}};
}

class Downloads : public WithDatasets {
 protected:
  std::filesystem::path zip(const std::string& name, const Members& members, int method = Z_DEFLATED) const {
    std::filesystem::path path = put(name, "");
    zipFile archive = zipOpen(path.c_str(), APPEND_STATUS_CREATE);
    for (const auto& [member, bytes] : members) {
      zipOpenNewFileInZip(archive, member.c_str(), nullptr, nullptr, 0, nullptr, 0, nullptr, method, Z_BEST_SPEED);
      zipWriteInFileInZip(archive, bytes.data(), bytes.size());
    }
    EXPECT_EQ(zipClose(archive, nullptr), ZIP_OK);
    return path;
  }
};

TEST_F(Downloads, EveryLayoutGivesTheSameUprightImages) {
  zip("zipped/gzip.zip", nist_files());
  zip("stored.zip", nist_files(), /*method=*/0);
  for (const auto& [name, bytes] : nist_files()) put("nist/" + name, bytes);
  put(std::string("torch/EMNIST/raw/") + kTrain, emnist(3));
  put(std::string("torch/EMNIST/raw/") + kTest, emnist(2, 1));
  put("torch/EMNIST/raw/gzip.zip", "PK\3\4 and no more");
  put("torch/MNIST/raw/train-images-idx3-ubyte", emnist(1, 9));
  const Members kaggle = {{"emnist-digits-train.csv", pixel_rows(sideways(3), "4,")},
                          {"emnist-digits-test.csv", pixel_rows(sideways(2, 1), "9,")}};
  for (const auto& [name, bytes] : kaggle) put("kaggle/" + name, bytes);
  zip("archive.zip", kaggle);

  for (const char* path : {"zipped/gzip.zip", "zipped", "stored.zip", "nist", "nist/gzip", "torch", "torch/EMNIST",
                           "torch/EMNIST/raw/", "kaggle", "archive.zip"}) {
    SCOPED_TRACE(path);
    options.test = false;
    const Dataset data = open(path);
    EXPECT_TRUE(holds(data, upright(3)));
    EXPECT_TRUE(data.parts().transposed);
    EXPECT_TRUE(data.parts().columns.places.empty());
    EXPECT_TRUE(Dataset::has_test_images(folder.path() / path));
    options.test = true;
    EXPECT_TRUE(holds(open(path), upright(2, 1)));
  }
  EXPECT_EQ(open("stored.zip").parts().source.value().sha256, open("nist").parts().source.value().sha256);
}

TEST_F(Downloads, TheSplitIsChosenOrThosePresentAreListed) {
  const std::filesystem::path path = zip("gzip.zip", nist_files());
  options.split = "letters";
  EXPECT_TRUE(holds(open(path), upright(4, 2)));
  EXPECT_FALSE(Dataset::has_test_images(path, options));
  options.split = "balanced";
  EXPECT_TRUE(path_refused(path, {"'balanced'", "digits, letters (training images only)", "--split"}));
  open(put(kTrain, emnist(1)));
  EXPECT_TRUE(warned({"--split is 'balanced'"}));
  EXPECT_FALSE(Dataset::has_test_images(put(kTest, emnist(1))));
  EXPECT_FALSE(Dataset::has_test_images(folder.path() / "absent"));
}

TEST_F(Downloads, OnlyEmnistIsTransposedUnlessTheUserSaysOtherwise) {
  EXPECT_TRUE(holds(open(put("emnist-mnist-test-images-idx3-ubyte (1).gz", gzip(emnist(2)))), upright(2)));
  EXPECT_TRUE(holds(open(put("emnist-digits-train.csv", pixel_rows(sideways(2), "1,"))), upright(2)));
  std::string named = gzip(emnist(2));
  named[3] = '\x08';  // The flag for a name, which follows the ten fixed bytes.
  named.insert(10, std::string(kTrain) + '\0');
  EXPECT_TRUE(holds(read(named), upright(2)));

  EXPECT_TRUE(holds(read(gzip(emnist(2))), sideways(2)));
  EXPECT_TRUE(holds(open(put("emnist-samples.npy", npy({2, 28, 28}, upright(2), {"|u1"}))), upright(2)));
  EXPECT_TRUE(warned({"taken as upright", "--transpose"}));

  options.transpose = true;
  EXPECT_TRUE(holds(read(emnist(2)), upright(2)));
  options.transpose = false;
  EXPECT_TRUE(holds(read(named), sideways(2)));
  EXPECT_FALSE(read(named).parts().transposed);
}

TEST_F(Downloads, FashionMnistIsReadAsStored) {
  const std::filesystem::path path = "/usr/share/datasets/fashion-mnist";
  EXPECT_TRUE(Dataset::has_test_images(path));
  options.test = true;
  const Dataset data = open(path);
  gzFile stored = gzopen((path / "t10k-images-idx3-ubyte.gz").c_str(), "rb");
  std::string bytes(16 + 10'000 * 784, '\0');
  EXPECT_EQ(gzread(stored, bytes.data(), bytes.size()), std::ssize(bytes));
  gzclose(stored);
  EXPECT_TRUE(holds(data, bytes.substr(16)));
}

TEST_F(Downloads, MnistIsNotMistakenForFashionMnist) {
  put("root/MNIST/raw/train-images-idx3-ubyte", idx({2, 28, 28}, upright(2)));
  EXPECT_TRUE(holds(open("root"), upright(2)));
  put("root/FashionMNIST/raw/train-images-idx3-ubyte.gz", gzip(idx({1, 28, 28}, upright(1))));
  EXPECT_TRUE(path_refused("root", {"both", "FashionMNIST/raw", "root/MNIST/raw"}));
}

TEST_F(Downloads, TheWrongFileIsNamedWithTheRightOne) {
  EXPECT_TRUE(path_refused("absent", {"no such file", "https://www.nist.gov/", "gzip.zip", kTrain}));
  EXPECT_TRUE(path_refused(put("other/notes.txt", "1").parent_path(), {"is a folder without", "gzip.zip"}));
  EXPECT_TRUE(refused(gzip(idx({3}, "\1\2\3")), {"3 labels, not images", "images-idx3"}));
  EXPECT_TRUE(path_refused(zip("matlab.zip", {{"matlab/emnist-digits.mat", "MATLAB 5.0"}}), {"MATLAB", "gzip.zip"}));
  EXPECT_TRUE(refused("MATLAB 5.0 MAT-file", {"MATLAB", "gzip.zip"}));
  EXPECT_TRUE(path_refused(zip("a.xlsx", {{"xl/workbook.xml", "x"}}), {"zip archive", ".xlsx"}));
  const std::string array = npy({2, 2}, bytes_of(Values{1, 2, 3, 5}));
  EXPECT_TRUE(path_refused(zip("two.npz", {{"a.npy", array}, {"b.npy", array}}), {"2 arrays", "'b.npy'"}));
  EXPECT_EQ(values_of(Dataset::read(zip("one.npz", {{"a.npy", array}}))), (Values{1, 2, 3, 5}));
  EXPECT_TRUE(path_refused(put("emnist-digits-train.csv", "1,2\n3,4\n"), {"2 of its columns", "784"}));
}

TEST_F(Downloads, ABrokenDownloadIsRefused) {
  for (const std::string& name : {std::string(kTrain) + ".gz", std::string("gzip.zip")}) {
    const std::filesystem::path page =
        put(std::string(name).append("-folder/").append(name), "<!DOCTYPE html><title>Moved</title>");
    EXPECT_TRUE(path_refused(page, {"HTML"}));
    EXPECT_TRUE(path_refused(page.parent_path(), {name, "HTML"}));
  }
  const std::string whole = gzip(emnist(30));
  EXPECT_TRUE(refused(whole.substr(0, whole.size() / 2), {"cut short"}));
  EXPECT_TRUE(refused(idx({240'000, 28, 28}, upright(1)), {"cut short", "(240000, 28, 28)"}));
  EXPECT_TRUE(refused(gzip(idx({240'000, 28, 28}, upright(1))), {"cut short", "(240000, 28, 28)"}));
  EXPECT_TRUE(refused(gzip(idx({4'000'000'000, 28, 28}, upright(1))), {"header promises", "corrupt"}));

  std::string archive = read_file(zip("plain.zip", {{kTrain, emnist(3)}}, /*method=*/0));
  EXPECT_TRUE(refused(archive.substr(0, archive.size() - 30), {"zip archive is cut short"}));
  archive[1000] ^= 1;
  EXPECT_TRUE(refused(archive, {"zip archive is corrupt"}));
}

}  // namespace
}  // namespace haarflow::test
