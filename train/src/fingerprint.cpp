#include "train/internal/fingerprint.h"

#include <filesystem>

#include "core/internal/check.h"
#include "core/internal/digest.h"

namespace linnet::training {

std::string fingerprint(const nn::TensorMap& tensors) {
  Digest hash;
  for (const auto& [name, tensor] : tensors) {
    const std::vector<float> values = tensor.to_vector<float>();
    hash.add(name);
    hash.add({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
  }
  return fmt::format("{:016x}", hash.value());
}

std::string fingerprint(const data::Dataset& dataset) {
  Digest hash;
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    const std::filesystem::path name = dataset.name(index);
    hash.add(fmt::format("{}/{}/", dataset.label(index), name.filename().string()));
    for (const double value : dataset.values(index)) hash.add(fmt::format("{}/", value));
    for (const data::BoundingBox& box : dataset.boxes(index)) {
      hash.add(fmt::format("{} {} {} {} {}/", box.left, box.top, box.right, box.bottom, box.label));
    }
  }
  return fmt::format("{} images, list {:016x}", dataset.size(), hash.value());
}

// Rounded, since a mean that follows the data may differ in its last bits from host to host.
std::string describe(const data::Preprocessing& preprocessing) {
  return fmt::format("{}x{}x{} ({} {}, {}, mean {:.5g}, std {:.5g}, levels {} to {})",
                     preprocessing.size.height, preprocessing.size.width, preprocessing.channels,
                     to_string(preprocessing.resize), preprocessing.crop_fraction,
                     to_string(preprocessing.interpolation), fmt::join(preprocessing.mean, " "),
                     fmt::join(preprocessing.deviation, " "), preprocessing.range.black,
                     preprocessing.range.white);
}

}  // namespace linnet::training
