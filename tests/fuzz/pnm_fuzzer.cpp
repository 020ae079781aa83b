// A libFuzzer target: a PGM or PPM file gives either an Error or an image that is no larger than
// the file.
#include <linnet/error.h>

#include <cstdlib>

#include "vision/data/codecs/codecs.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using linnet::data::Purpose;
  // The parser is only ever given files with one of its signatures.
  if (size < 3 || bytes[0] != 'P' || bytes[1] < '2' || bytes[1] > '6' || bytes[1] == '4') return 0;
  for (const Purpose purpose : {Purpose::Picture, Purpose::Mask}) {
    try {
      const linnet::data::Image image = linnet::data::decode_pnm({bytes, size}, purpose).pixels;
      const std::size_t held = image.height() * image.width() * image.channels() * image.bits() / 8;
      if (held == 0 || held > size) std::abort();
    } catch (const linnet::Error&) {
      // Refusing bad input is right.
    }
  }
  return 0;
}
