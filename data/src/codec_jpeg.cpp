#include <csetjmp>
#include <cstdio>
#include <string_view>

#include "core/internal/check.h"
#include "data/src/codecs.h"
#include "pixels/internal/pixels.h"

#include <jpeglib.h>
// jerror.h needs the configuration that jpeglib.h brings.
#include <jerror.h>

namespace linnet::data {
namespace {

struct JpegOutline {
  Metadata metadata;
  std::size_t scan = 0;  ///< Where the first scan starts.
};

/// Walks the segments before the first scan, passing over stray bytes between them.
JpegOutline outline_jpeg(Bytes bytes) {
  JpegOutline outline;
  for (std::size_t at = 2; at + 4 <= bytes.size();) {
    const int marker = bytes[at + 1];
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD9);
    if (bytes[at] != 0xFF || !has_length) {
      ++at;
      continue;
    }
    if (marker == 0xDA) {
      outline.scan = at;
      return outline;
    }
    const std::size_t length = bytes[at + 2] << 8 | bytes[at + 3];
    if (at + 2 + length > bytes.size()) break;
    if (marker == 0xE1 && length > 2) {
      const std::string_view block = as_text(bytes.subspan(at + 4, length - 2));
      Metadata& metadata = outline.metadata;
      // The first EXIF block that has an orientation counts.
      if (block.starts_with("Exif") && Metadata{metadata.exif}.orientation() == 0) {
        metadata.exif = block;
      }
      if (block.starts_with("http://ns.adobe.com/xap/1.0/")) metadata.xmp = block;
    }
    at += 2 + length;
  }
  fail("JPEG: the file is cut off before its pixels");
}

/// libjpeg reports failure by a long jump, which must not pass over a destructor. So each call goes
/// through `guarded`, which turns the jump into an Error.
class JpegReader {
 public:
  JpegReader() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = on_message;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  Image read(Bytes bytes) {
    guarded([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, bytes.data(), bytes.size());
      jpeg_read_header(&info_, TRUE);
      needs_end_marker_ = jpeg_has_multiple_scans(&info_) || info_.arith_code;
    });
    const Size2d size(info_.image_height, info_.image_width);
    check_size("JPEG", size);
    const int stored = info_.num_components;
    if (stored == 2 || stored > 4) fail("JPEG: {} colour components are not supported", stored);

    Image image(size, stored == 1 ? 1 : 3);
    std::vector<std::uint8_t> inks(stored == 4 ? 4 * size.width : 0);
    std::uint8_t* const pixels = image.values().data();
    guarded([&] {
      jpeg_start_decompress(&info_);
      for (std::int64_t y = 0; y < size.height; ++y) {
        std::uint8_t* row = pixels + y * size.width * image.channels();
        std::uint8_t* target = inks.empty() ? row : inks.data();
        jpeg_read_scanlines(&info_, &target, 1);
        inks_to_rgb(inks, row);
      }
    });
    return image;
  }

 private:
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(jump_) != 0) fail("JPEG: {}", std::string_view(message_));
    calls();
  }

  /// CMYK is stored inverted, with 255 for no ink.
  static void inks_to_rgb(Bytes inks, std::uint8_t* rgb) {
    for (std::size_t i = 0; i < inks.size(); i += 4) {
      for (int c = 0; c < 3; ++c) *rgb++ = (inks[i + c] * inks[i + 3] + 127) / 255;
    }
  }

  [[noreturn]] static void give_up(j_common_ptr info) {
    auto* reader = static_cast<JpegReader*>(info->client_data);
    info->err->format_message(info, reader->message_);
    std::longjmp(reader->jump_, 1);
  }

  /// After most warnings libjpeg makes up grey pixels and carries on; only a few lose nothing. A
  /// single Huffman scan that is cut short raises a warning of its own, so it needs no end marker.
  static void on_message(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    const bool harmless =
        level >= 0 || code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
        code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
        (code == JWRN_JPEG_EOF && !static_cast<JpegReader*>(info->client_data)->needs_end_marker_);
    if (!harmless) give_up(info);
  }

  jpeg_decompress_struct info_ = {};
  jpeg_error_mgr errors_ = {};
  std::jmp_buf jump_ = {};
  char message_[JMSG_LENGTH_MAX] = {};
  bool needs_end_marker_ = true;
};

}  // namespace

Decoded decode_jpeg(Bytes bytes, Purpose /*purpose*/) {
  const JpegOutline outline = outline_jpeg(bytes);
  return {JpegReader().read(bytes), outline.metadata.orientation()};
}

}  // namespace linnet::data
