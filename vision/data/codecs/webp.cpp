#include <webp/demux.h>

#include <memory>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {

// The animation decoder reads still images too, as one frame of RGBA.
Decoded decode_webp(Bytes bytes, Purpose purpose) {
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

  const auto chunk = [&](const char* name) {
    WebPChunkIterator found;
    if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), name, 1, &found) == 0) {
      return std::string();
    }
    std::string content(as_text({found.chunk.bytes, found.chunk.size}));
    WebPDemuxReleaseChunkIterator(&found);
    return content;
  };
  const Frame frame{.pixels = pixels,
                    .height = canvas.canvas_height,
                    .width = canvas.canvas_width,
                    .channels = 4};
  return {flatten(frame, purpose), Metadata{chunk("EXIF"), chunk("XMP ")}.orientation()};
}

}  // namespace linnet::data
