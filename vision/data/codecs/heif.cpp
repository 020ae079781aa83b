#ifdef LINNET_WITH_HEIF

#include <libheif/heif.h>

#include <memory>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

void check_heif(const heif_error& error) {
  if (error.code != heif_error_Ok) fail("HEIC or AVIF: {}", error.message);
}

/// Photos from iOS 18 have a tone map for HDR, and say so among the brands in their first box.
/// Before 1.18, libheif takes the references to that item for damage.
bool needs_newer_libheif(Bytes bytes) {
  const std::string_view brands = as_text(bytes).substr(0, bytes[2] << 8 | bytes[3]);
  return heif_get_version_number() < 0x01120000 && brands.find("tmap") != brands.npos;
}

template <typename T, typename Release>
std::unique_ptr<T, Release> owning(T* pointer, Release release) {
  return {pointer, release};
}

}  // namespace

// libheif applies the file's own rotation and mirroring, which its EXIF block only repeats.
Decoded decode_heif(Bytes bytes, Purpose purpose) {
#if LIBHEIF_NUMERIC_VERSION >= 0x010D0000
  // Loads the codecs, once for all threads.
  [[maybe_unused]] static const heif_error initialised = heif_init(nullptr);
#endif
  const auto context = owning(heif_context_alloc(), heif_context_free);
  const heif_error read = heif_context_read_from_memory_without_copy(context.get(), bytes.data(),
                                                                     bytes.size(), nullptr);
  if (read.code != heif_error_Ok && needs_newer_libheif(bytes)) {
    fail(
        "HEIC: HDR photos from iOS 18 and later need libheif 1.18, but this is {}; install a newer "
        "one (Debian 12: apt install -t bookworm-backports libheif1; Ubuntu: "
        "ppa:strukturag/libheif), or export the photos as JPEG ({})",
        heif_get_version(), read.message);
  }
  check_heif(read);
  heif_image_handle* primary = nullptr;
  check_heif(heif_context_get_primary_image_handle(context.get(), &primary));
  const auto primary_owner = owning(primary, heif_image_handle_release);
  check_size("HEIC", {heif_image_handle_get_height(primary), heif_image_handle_get_width(primary)});

  const auto options = owning(heif_decoding_options_alloc(), heif_decoding_options_free);
  options->convert_hdr_to_8bit = 1;
  const bool has_alpha = heif_image_handle_has_alpha_channel(primary) != 0;
  heif_image* decoded = nullptr;
  check_heif(heif_decode_image(
      primary, &decoded, heif_colorspace_RGB,
      has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB, options.get()));
  const auto decoded_owner = owning(decoded, heif_image_release);

  int stride = 0;
  std::uint8_t* pixels = heif_image_get_plane(decoded, heif_channel_interleaved, &stride);
  const Frame frame{.pixels = pixels,
                    .height = heif_image_get_height(decoded, heif_channel_interleaved),
                    .width = heif_image_get_width(decoded, heif_channel_interleaved),
                    .channels = has_alpha ? 4 : 3,
                    .row_stride = stride};
  if (has_alpha && heif_image_handle_is_premultiplied_alpha(primary) != 0) {
    for (std::int64_t y = 0; y < frame.height; ++y) {
      unpremultiply(std::span(pixels + y * stride, 4 * frame.width), 4, 255);
    }
  }
  return {flatten(frame, purpose)};
}

}  // namespace linnet::data

#endif
