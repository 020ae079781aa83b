// A libFuzzer target: any bytes give either an Error or tensors that the file had room for.
#include <linnet/safetensors.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace {

void load_bytes(const std::string& bytes) {
  const std::filesystem::path path = std::filesystem::temp_directory_path() /
                                     ("linnet-safetensors-fuzzer-" + std::to_string(getpid()));
  std::ofstream(path, std::ios::binary) << bytes;
  try {
    std::size_t elements = 0;
    for (const auto& [name, tensor] : linnet::nn::load_tensors(path)) elements += tensor.numel();
    if (elements > bytes.size()) std::abort();
  } catch (const linnet::Error&) {
    // Refusing bad input is right.
  }
  std::filesystem::remove(path);
}

}  // namespace

// The input is tried as a file, and as a header and data split at a NUL, since few mutations keep
// a file's first 8 bytes right.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  load_bytes(bytes);
  if (const std::uint64_t length = bytes.find('\0'); length < size) {
    load_bytes(std::string(reinterpret_cast<const char*>(&length), 8) + bytes.erase(length, 1));
  }
  return 0;
}
