// From a tensor to an image, and from an image to a file.
#include <linnet/image.h>
#include <linnet/preprocessing.h>
#include <linnet/text.h>

#include <algorithm>
#include <cmath>

#include "core/internal/atomic_file.h"
#include "core/internal/check.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {

Image to_image(const Tensor& values) {
  check_floating("to_image", "the tensor", values);
  const std::int64_t channels = values.dim() == 3 ? values.size(0) : 1;
  if (values.dim() < 2 || values.dim() > 3 || values.numel() == 0) {
    fail("to_image: the tensor is {}, but must be [H, W] or [C, H, W], and not empty",
         values.shape());
  }
  check_size("to_image", {values.size(-2), values.size(-1)}, channels);
  Image image({values.size(-2), values.size(-1)}, static_cast<int>(channels));
  const std::vector<float> planes = values.to_vector<float>();
  const std::int64_t pixels = image.height() * image.width();
  std::uint8_t* level = image.values().data();
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (std::int64_t c = 0; c < channels; ++c) {
      const float value = planes[c * pixels + pixel];
      *level++ = value > 0 ? std::lround(255 * std::min(value, 1.0F)) : 0;
    }
  }
  return image;
}

void write_image(const std::filesystem::path& path, const Image& image) {
  const std::string extension = lower_case(path.extension());
  if (extension != ".png" && extension != ".jpg" && extension != ".jpeg") {
    fail("write_image: {} must end in .png, .jpg or .jpeg", path.string());
  }
  if (image.channels() > 0 && has_bands(image.channels())) {
    fail(
        "write_image: the image has {} channels, but {} can hold only 1 or 3. Choose them with "
        "select_channels",
        image.channels(), path.string());
  }
  const std::vector<std::uint8_t> bytes =
      extension == ".png" ? encode_png(image) : encode_jpeg(image);
  try {
    AtomicFile file(path);
    file.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    file.commit();
  } catch (const Error& error) {
    // The message ends in the system's cause, after the step that failed.
    const std::string_view message = error.what();
    const std::size_t colon = message.rfind(": ");
    fail("write_image: cannot write {}: {}", path.string(),
         colon == message.npos ? message : message.substr(colon + 2));
  }
}

}  // namespace linnet::data
