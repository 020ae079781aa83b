#pragma once

#include <tiffio.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <vector>

#include "vision/data/codecs/codecs.h"

// An Error here gives only the cause.
namespace linnet::data {

/// An open TIFF file, at one of its directories. A directory describes a page or a smaller copy of
/// one, and is known by its offset in the file. libtiff's messages go to an Error or nowhere.
class TiffFile {
 public:
  explicit TiffFile(Bytes bytes);
  /// Opens a file on disk, of which only the bytes that are needed are read. Directory 0 stands for
  /// the first.
  explicit TiffFile(const std::filesystem::path& path, std::uint64_t directory = 0);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }
  void go_to(std::uint64_t directory);
  void require(bool succeeded) const;
  template <typename T = std::uint16_t>
  T field(std::uint32_t tag, T absent = 0) const {
    TIFFGetField(get(), tag, &absent);
    return absent;
  }
  Size2d size() const {
    return {field<std::uint32_t>(TIFFTAG_IMAGELENGTH), field<std::uint32_t>(TIFFTAG_IMAGEWIDTH)};
  }

 private:
  static constexpr std::size_t kMessageBytes = 200;

  void open(const char* mode);
  static TiffFile& of(thandle_t self) { return *static_cast<TiffFile*>(self); }
  static int note(TIFF* tiff, void* message, const char* module, const char* format,
                  va_list values);
  static tmsize_t read(thandle_t self, void* buffer, tmsize_t size);
  static toff_t seek(thandle_t self, toff_t offset, int origin);

  Bytes bytes_;
  std::ifstream stream_;  // If it is open, it takes the place of `bytes_`.
  toff_t length_ = 0;
  toff_t at_ = 0;
  // Whether a read passed the end. libtiff would silently skip a tag that lies there.
  bool ran_out_ = false;
  char error_[kMessageBytes] = {};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

/// What the samples of each TIFF pixel mean.
struct TiffBands {
  /// The samples other than alpha: 1 for grey or a palette, 4 for CMYK, or any number of bands.
  int colours = 1;
  bool has_alpha = false;
  bool is_premultiplied = false;
};

/// Returns the bands of the file's current page. Only the last can be alpha, and under
/// `Pages::Channels` none of a picture's is. Bands that would be lost are an AmbiguousImage.
TiffBands tiff_bands(const TiffFile& file, Purpose purpose, Pages pages);
/// Decodes the current page. A band of data that is marked as alpha is an AmbiguousImage.
Decoded decode_tiff_page(const TiffFile& file, Purpose purpose, Pages pages);

}  // namespace linnet::data
