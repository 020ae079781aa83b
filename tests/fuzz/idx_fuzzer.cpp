// A libFuzzer target: any bytes give either an Error or as many values as the shape says.
#include <linnet/error.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "vision/data/src/idx.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("linnet-idx-fuzzer-" + std::to_string(getpid()));
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes), static_cast<std::streamsize>(size));
  try {
    const linnet::data::IdxArray array = linnet::data::read_idx(path);
    std::size_t count = 1;
    for (const std::int64_t length : array.shape) count *= length;
    if (count == 0 || count != array.values.size()) std::abort();
  } catch (const linnet::Error&) {
    // Refusing bad input is right.
  }
  std::filesystem::remove(path);
  return 0;
}
