// The first line is the header and the rest is the tensors, so that the header's length is always right. An input of
// one line is the file as it is.
#include "host/formats/safetensors.hpp"

#include <functional>
#include <numeric>

#include "haarflow/error.hpp"
#include "tests/fuzz/read_bytes.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace haarflow;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  if (const std::uint64_t length = bytes.find('\n') + 1; length > 0) {
    bytes.insert(0, reinterpret_cast<const char*>(&length), sizeof(length));
  }
  try {
    const SafetensorsFile file(test::file_with(bytes));
    const std::vector<Index>& shape = file.shape("a");
    test::require(std::ssize(file.read<float>("a", shape)) ==
                      std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies()),
                  "the values fill the shape");
  } catch (const InvalidArgument& refusal) {
    test::check_message(refusal.what());
  }
  return 0;
}
