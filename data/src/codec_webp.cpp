#ifdef LINNET_WITH_WEBP

#include <webp/demux.h>

#include <memory>

#include "core/src/check.h"
#include "data/src/codecs.h"
#include "data/src/pixels.h"

namespace linnet::data {

// The animation decoder reads still images too, as one frame of RGBA.
Image decode_webp(Bytes bytes) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(bytes.data(), bytes.size(), &width, &height) == 0) {
    fail("WebP: the header is damaged");
  }
  check_size("WebP", {height, width});

  const WebPData data{bytes.data(), bytes.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas;
  std::uint8_t* pixels = nullptr;
  int timestamp = 0;
  if (!decoder || WebPAnimDecoderGetInfo(decoder.get(), &canvas) == 0 ||
      WebPAnimDecoderGetNext(decoder.get(), &pixels, &timestamp) == 0) {
    fail("WebP: the file is damaged or cut off");
  }

  int orientation = 0;
  WebPChunkIterator exif;
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif) != 0) {
    orientation = exif_orientation({exif.chunk.bytes, exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  const Frame frame{.pixels = pixels,
                    .height = canvas.canvas_height,
                    .width = canvas.canvas_width,
                    .channels = 4};
  return turn_upright(frame, orientation);
}

}  // namespace linnet::data

#endif
