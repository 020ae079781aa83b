#include <csetjmp>
#include <cstdio>
#include <string_view>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/image/internal/pixels.h"

#include <jpeglib.h>
// jerror.h needs the configuration that jpeglib.h brings.
#include <jerror.h>

namespace linnet::data {
namespace {

constexpr int kJpegMetadataMarker = JPEG_APP0 + 1;  ///< EXIF and XMP are both in APP1 segments.
/// libjpeg goes through its list of saved segments for each that it adds, which is quadratic.
constexpr int kMaxJpegMetadataSegments = 4096;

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

  Decoded read(Bytes bytes) {
    guarded([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, bytes.data(), bytes.size());
      jpeg_save_markers(&info_, kJpegMetadataMarker, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
      needs_end_marker_ = jpeg_has_multiple_scans(&info_) || info_.arith_code;
    });
    const Size2d size(info_.image_height, info_.image_width);
    check_size("JPEG", size);
    const int stored = info_.num_components;
    if (stored == 2 || stored > 4) fail("JPEG: {} colour components are not supported", stored);
    const int orientation = metadata().orientation();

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
    return {std::move(image), orientation};
  }

 private:
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(jump_) != 0) fail("JPEG: {}", std::string_view(message_));
    calls();
  }

  Metadata metadata() const {
    Metadata found;
    for (const auto* saved = info_.marker_list; saved != nullptr; saved = saved->next) {
      const std::string_view block = as_text({saved->data, saved->data_length});
      // The first EXIF block that has an orientation counts.
      if (block.starts_with("Exif") && Metadata{found.exif}.orientation() == 0) found.exif = block;
      if (block.starts_with("http://ns.adobe.com/xap/1.0/")) found.xmp = block;
    }
    return found;
  }

  /// Converts a row of CMYK to RGB. JPEG stores CMYK inverted, with 255 for no ink.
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
    auto* reader = static_cast<JpegReader*>(info->client_data);
    const int code = info->err->msg_code;
    if (code == JTRC_MISC_MARKER && info->err->msg_parm.i[0] == kJpegMetadataMarker &&
        ++reader->metadata_segments_ > kMaxJpegMetadataSegments) {
      std::snprintf(reader->message_, sizeof(reader->message_),
                    "its EXIF and XMP segments are past the limit of %d", kMaxJpegMetadataSegments);
      std::longjmp(reader->jump_, 1);
    }
    const bool harmless = level >= 0 || code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
                          (code == JWRN_JPEG_EOF && !reader->needs_end_marker_);
    if (!harmless) give_up(info);
  }

  jpeg_decompress_struct info_ = {};
  jpeg_error_mgr errors_ = {};
  std::jmp_buf jump_ = {};
  char message_[JMSG_LENGTH_MAX] = {};
  bool needs_end_marker_ = true;
  int metadata_segments_ = 0;
};

}  // namespace

Decoded decode_jpeg(Bytes bytes, Purpose /*purpose*/) { return JpegReader().read(bytes); }

}  // namespace linnet::data
