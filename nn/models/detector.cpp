#include <linnet/autograd.h>
#include <linnet/detector.h>
#include <linnet/indexing.h>

#include <cmath>

#include "core/internal/check.h"
#include "nn/models/pyramid.h"

namespace linnet::nn {
namespace {

/// For each of the detector's strides, the place of the backbone's map that is nearest to it.
std::vector<std::size_t> nearest_maps(const std::vector<FeatureInfo>& maps) {
  if (maps.empty()) fail("Detector: the backbone has no feature maps");
  std::vector<std::size_t> places;
  for (const std::int64_t stride : Detector::kStrides) {
    const auto distance = [&](const FeatureInfo& map) {
      return std::abs(std::log(static_cast<double>(map.stride) / static_cast<double>(stride)));
    };
    places.push_back(std::ranges::min_element(maps, {}, distance) - maps.begin());
  }
  return places;
}

template <typename T>
std::vector<T> at_places(const std::vector<T>& all, const std::vector<std::size_t>& places) {
  std::vector<T> chosen(places.size());
  std::ranges::transform(places, chosen.begin(), [&](std::size_t place) { return all[place]; });
  return chosen;
}

}  // namespace

struct Detector::Decoder : Pyramid {
  static constexpr std::int64_t kKernel = 5;
  static constexpr double kFirstLogit = -4.6;  // Nearly all cells are background: 1%.

  Decoder(const std::vector<FeatureInfo>& maps, std::int64_t class_count, std::int64_t width)
      : Pyramid(at_places(maps, nearest_maps(maps)), width, kKernel),
        places(nearest_maps(maps)),
        towers(child("towers", Sequential())),
        boxes(child("boxes", Conv2d(width, 4, 1))),
        classes(child("classes", Conv2d(width, class_count, 1))) {
    while (towers.size() < places.size()) towers.add(block(width, kKernel));
    const NoGrad no_grad;
    for (const Conv2d* layer : {&boxes, &classes}) layer->weight().mul_(0.1);
    boxes.bias().zero_();
    classes.bias().fill_(kFirstLogit);
  }

  /// [N, width, h, w] -> [N, h * w, 4 + classes]. All levels share these layers.
  Tensor forward(const Tensor& x) override {
    return flatten(permute(cat({boxes(x), classes(x)}, 1), {0, 2, 3, 1}), 1, 2);
  }

  std::vector<std::size_t> places;
  Sequential& towers;
  Conv2d& boxes;
  Conv2d& classes;
};

Detector::Detector(std::unique_ptr<Backbone> encoder, std::int64_t classes, std::int64_t width)
    : EncoderDecoder(std::move(encoder)),
      decoder_(child("decoder", Decoder(backbone().feature_info(), classes, width))) {
  clone_with<Detector>(backbone(), classes, width);
}

std::size_t Detector::unread_maps() const { return decoder_.places[0]; }

Tensor Detector::decode(std::vector<Tensor> maps, Size2d image) {
  maps = at_places(maps, decoder_.places);
  for (std::size_t level = 0; level < maps.size(); ++level) {
    const Size2d size = grid(image, kStrides[level]);
    if (size == Size2d(maps[level].size(2), maps[level].size(3))) continue;
    maps[level] = upsample(maps[level], {.size = size, .mode = UpsampleMode::Bilinear});
  }
  maps = decoder_.merge(std::move(maps));
  for (std::size_t level = 0; level < maps.size(); ++level) {
    maps[level] = decoder_(decoder_.towers[level](maps[level]));
  }
  return cat(maps, 1);
}

}  // namespace linnet::nn
