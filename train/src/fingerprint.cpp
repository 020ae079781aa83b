#include "train/src/fingerprint.h"

#include <filesystem>

#include "core/src/check.h"

namespace linnet::training {

std::string Fingerprint::text() const { return fmt::format("{:016x}", value_); }

std::string fingerprint(const nn::TensorMap& tensors) {
  Fingerprint hash;
  for (const auto& [name, tensor] : tensors) {
    const std::vector<float> values = tensor.to_vector<float>();
    hash.add(name);
    hash.add({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
  }
  return hash.text();
}

std::string fingerprint(const data::Dataset& dataset) {
  Fingerprint hash;
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    const std::filesystem::path name = dataset.name(index);
    hash.add(fmt::format("{}/{}/", dataset.label(index), name.filename().string()));
  }
  return fmt::format("{} images, list {}", dataset.size(), hash.text());
}

// Rounded, since a mean that follows the data may differ in its last bits from host to host.
std::string describe(const data::Preprocessing& preprocessing) {
  return fmt::format("{}x{}x{} ({} {}, {}, mean {:.5g}, std {:.5g})", preprocessing.size.height,
                     preprocessing.size.width, preprocessing.channels,
                     to_string(preprocessing.resize), preprocessing.crop_fraction,
                     to_string(preprocessing.interpolation), fmt::join(preprocessing.mean, " "),
                     fmt::join(preprocessing.deviation, " "));
}

}  // namespace linnet::training
