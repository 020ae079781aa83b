// The callbacks through which libtiff reads a file and reports errors.

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "core/internal/check.h"
#include "vision/data/codecs/tiff.h"

namespace linnet::data {

// In mode "D", libtiff reads the offsets of a page's strips only when their pixels are wanted.
TiffFile::TiffFile(Bytes bytes) : bytes_(bytes), length_(bytes.size()) { open("rD"); }

TiffFile::TiffFile(const std::filesystem::path& path, std::uint64_t directory)
    : stream_(path, std::ios::binary | std::ios::ate) {
  if (!stream_) fail("cannot open the file: {}", std::generic_category().message(errno));
  length_ = stream_.tellg();
  check_image_file_size(static_cast<std::int64_t>(length_));
  open(directory == 0 ? "rD" : "rDh");  // With "h", it does not read the first directory.
  if (directory != 0) require(TIFFSetSubDirectory(get(), directory) != 0);
}

void TiffFile::open(const char* mode) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxImageFileBytes);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note, error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), note, nullptr);
  tiff_.reset(TIFFClientOpenExt(
      "the file", mode, this, read, read, seek, [](thandle_t) { return 0; },
      [](thandle_t self) { return of(self).length_; }, nullptr, nullptr, options.get()));
  require(tiff_ != nullptr);
}

void TiffFile::go_to(std::uint64_t directory) {
  if (TIFFCurrentDirOffset(get()) == directory) return;
  ran_out_ = false;
  require(TIFFSetSubDirectory(get(), directory) != 0);
}

void TiffFile::require(bool succeeded) const {
  if (ran_out_) fail("TIFF: the file is cut off");
  if (!succeeded) fail("TIFF: the file is damaged, cut off or unsupported: {}", error_);
}

int TiffFile::note(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format,
                   va_list values) {
  if (message != nullptr) {
    std::vsnprintf(static_cast<char*>(message), kMessageBytes, format, values);
  }
  return 1;
}

tmsize_t TiffFile::read(thandle_t self, void* buffer, tmsize_t size) {
  TiffFile& file = of(self);
  const toff_t start = std::min(file.at_, file.length_);
  tmsize_t count = std::min(size, static_cast<tmsize_t>(file.length_ - start));
  if (file.stream_.is_open()) {
    file.stream_.seekg(static_cast<std::streamoff>(start));
    count = file.stream_.read(static_cast<char*>(buffer), count).gcount();
  } else {
    std::copy_n(file.bytes_.data() + start, count, static_cast<std::uint8_t*>(buffer));
  }
  file.ran_out_ = file.ran_out_ || count < size;
  file.at_ += count;
  return count;
}

toff_t TiffFile::seek(thandle_t self, toff_t offset, int origin) {
  TiffFile& file = of(self);
  const toff_t base = origin == SEEK_CUR ? file.at_ : origin == SEEK_END ? file.length_ : 0;
  return file.at_ = base + offset;
}

}  // namespace linnet::data
