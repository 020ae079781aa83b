#include "vision/data/src/idx.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <span>
#include <system_error>

#include "core/internal/check.h"

namespace linnet::data {
namespace {

/// Reads gzipped and plain files alike.
class IdxStream {
 public:
  explicit IdxStream(const std::filesystem::path& path)
      : name_(path.string()), file_(gzopen(name_.c_str(), "rb"), gzclose) {
    if (!file_) fail("{}: cannot open: {}", name_, std::generic_category().message(errno));
  }

  /// Reads into `bytes`, and returns how many there was data for.
  std::int64_t read(std::span<std::uint8_t> bytes) {
    const int count = gzread(file_.get(), bytes.data(), bytes.size());
    int code = Z_OK;
    const char* message = gzerror(file_.get(), &code);  // The message starts with the file's name.
    if (code != Z_OK) fail("{}", message);
    return count;
  }

  std::array<std::uint8_t, 4> header_field() {
    std::array<std::uint8_t, 4> field = {};
    if (read(field) < std::ssize(field)) fail("{}: the IDX header is cut off", name_);
    return field;
  }

 private:
  std::string name_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

}  // namespace

IdxArray read_idx(const std::filesystem::path& path) {
  const std::string name = path.string();
  IdxStream stream(path);
  const std::array<std::uint8_t, 4> magic = stream.header_field();
  const int rank = magic[3];
  if (magic[0] != 0 || magic[1] != 0 || magic[2] != 0x08 || rank < 1 || rank > 4) {
    fail(
        "{}: starts with {:02x}, but an IDX file of bytes starts with 00 00 08 and a rank of 1 to "
        "4",
        name, fmt::join(magic, " "));
  }

  IdxArray array;
  for (int axis = 0; axis < rank; ++axis) {
    std::int64_t length = 0;
    for (const std::uint8_t byte : stream.header_field()) length = length << 8 | byte;
    array.shape.push_back(length);
  }
  std::int64_t total = 1;
  for (const std::int64_t length : array.shape) {
    if (length == 0) fail("{}: shape {} is empty", name, array.shape);
    if (array.shape[0] > kMaxIdxItems || length > kMaxIdxBytes / total) {
      fail("{}: shape {} is past the limit of {} items or {} bytes", name, array.shape,
           kMaxIdxItems, kMaxIdxBytes);
    }
    total *= length;
  }

  // Memory grows with the bytes that arrive, not with what the header claims. Asking for one byte
  // too many finds a file that goes on, and makes zlib read and verify its checksum.
  std::int64_t done = 0;
  while (done <= total && done == std::ssize(array.values)) {
    const std::int64_t size =
        std::min(total + 1, done + std::clamp<std::int64_t>(done, 1 << 16, 1 << 30));
    array.values.reserve(size);
    array.values.resize(size);
    done += stream.read(std::span(array.values).subspan(done));
  }
  if (done < total)
    fail("{}: the file ends before the {} bytes of shape {}", name, total, array.shape);
  if (done > total)
    fail("{}: the file goes on after the {} bytes of shape {}", name, total, array.shape);
  array.values.resize(total);
  return array;
}

}  // namespace linnet::data
