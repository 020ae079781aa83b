#include "vision/train/internal/fingerprint.h"

#include <filesystem>

#include "core/internal/check.h"
#include "core/internal/digest.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/store.h"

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

std::vector<std::int64_t> mask_digests(const data::Splits& splits) {
  using Access = data::detail::DatasetAccess;
  std::vector<std::int64_t> digests;
  for (const data::Dataset* set : {&splits.train, &splits.validation}) {
    const std::vector<std::uint64_t>& all = Access::store(*set).origin.mask_digests;
    for (std::int64_t i = 0; i < set->size() && !all.empty(); ++i) {
      digests.push_back(static_cast<std::int64_t>(all[Access::place(*set, i)]));
    }
  }
  return digests;
}

std::string edited_masks(const data::Splits& splits, const std::vector<std::int64_t>& digests) {
  const std::vector<std::int64_t> now = mask_digests(splits);
  std::vector<std::string> names;
  for (std::int64_t i = 0; i < std::ssize(now) && now.size() == digests.size(); ++i) {
    if (now[i] == digests[i]) continue;
    names.push_back(i < splits.train.size() ? splits.train.name(i)
                                            : splits.validation.name(i - splits.train.size()));
  }
  return names.empty() ? ""
                       : fmt::format("the masks of {} images have been edited: {}", names.size(),
                                     data::list_of(names, 3));
}

// Rounded, since a mean that follows the data may differ in its last bits from host to host.
std::string describe(const data::Preprocessing& preprocessing) {
  return fmt::format("{}x{}x{} ({} {}, {}, mean {:.5g}, std {:.5g}, levels {} to {})",
                     preprocessing.size.height, preprocessing.size.width, preprocessing.channels,
                     to_string(preprocessing.resize), preprocessing.crop_fraction,
                     to_string(preprocessing.filter()), fmt::join(preprocessing.mean, " "),
                     fmt::join(preprocessing.deviation, " "), preprocessing.range.black,
                     preprocessing.range.white);
}

}  // namespace linnet::training
