// The rows of a YOLO label file, and the masks that are drawn from their polygons.
#include <linnet/error.h>

#include "vision/data/formats/yolo_rows.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace linnet::data;
  for (const std::size_t keypoint_numbers : {0, 6}) {
    AnnotatedImage image;
    try {
      parse_yolo_rows({reinterpret_cast<const char*>(bytes), size}, keypoint_numbers, image);
    } catch (const linnet::Error&) {
      continue;
    }
    Image mask({12, 16}, 1);
    for (const AnnotatedObject& object : image.objects) {
      fill(object.outline, {16, 12}, 1, mask);
      for (const Polygon& polygon : object.outline.polygons) looks_like_keypoints(polygon);
    }
  }
  return 0;
}
