#include "vision/train/hooks/frozen_maps.h"

#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/dropout.h>
#include <linnet/indexing.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/session.h>
#include <linnet/upsample.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/parallel.h"
#include "vision/train/hooks/ridge.h"

namespace linnet::training {
namespace {

/// [N, C, H, W] -> [N, H, W, C]
Tensor by_cell(const Tensor& map) { return permute(map, {0, 2, 3, 1}); }

/// Returns a session that gives the backbone's maps from the level `first` on.
deploy::Session session_of(nn::Backbone& backbone, std::size_t first,
                           const data::Preprocessing& input, MapDetail detail) {
  const auto maps = [&](const std::vector<Tensor>& images) {
    const std::vector<Tensor> all = backbone.features(images[0]);
    return std::vector(all.begin() + static_cast<std::ptrdiff_t>(first), all.end());
  };
  using enum deploy::DynamicQuantization;
  return deploy::Session(deploy::capture(backbone, {blank_image(input)}, maps),
                         {.layout = Layout::ChannelsLast,
                          .dynamic_quantization = detail == MapDetail::Exact ? None : Int8});
}

// A byte stands for x / (|x| + kKnee), so its steps are fine near zero and no value is out of
// range. Maps after a normalisation have standard deviations of about this size.
constexpr double kKnee = 5;

Tensor to_bytes(const Tensor& x) { return (128 * x / (abs(x) + kKnee) + 128).to(DType::UInt8); }

Tensor from_bytes(const Tensor& bytes) {
  const Tensor steps = bytes.to(DType::Float32) - 127.5;
  return kKnee * steps / (128 - abs(steps));
}

// A decoder soon learns a few views of each image by heart. Dropping this share of the coarsest
// map's channels gained 3 points of mAP50 on photos of vehicles.
constexpr double kChannelDropout = 0.25;

/// Takes each image's row apart into maps of these shapes, and decodes them.
struct RowDecoder final : nn::Module {
  RowDecoder(nn::EncoderDecoder& whole, std::vector<Shape> map_shapes, Size2d image_size)
      : network(whole), shapes(std::move(map_shapes)), image(image_size) {}

  Tensor forward(const Tensor& kept) override {
    const Tensor rows = is_floating(kept.dtype()) ? kept : from_bytes(kept);
    std::vector<Tensor> maps(network.unread_maps());
    std::int64_t end = 0;
    for (const Shape& shape : shapes) {
      const std::int64_t begin = std::exchange(end, end + shape[1] * shape[2] * shape[3]);
      const Tensor cells =
          reshape(slice(rows, 1, begin, end), {rows.size(0), shape[2], shape[3], shape[1]});
      maps.push_back(permute(cells, {0, 3, 1, 2}));
    }
    if (grad_enabled()) {
      Tensor& coarsest = maps.back();
      coarsest = coarsest * dropout(ones({coarsest.size(0), coarsest.size(1), 1, 1}),
                                    kChannelDropout, /*training=*/true);
    }
    return network.decode(std::move(maps), image);
  }

  nn::EncoderDecoder& network;
  std::vector<Shape> shapes;
  Size2d image;
};

constexpr std::int64_t kProbeBatch = 4;
constexpr std::int64_t kProbeStride = 16;  // The side of a cell, in pixels.

bool is_finer_than_probe(const nn::FeatureInfo& map) { return map.stride < kProbeStride; }

}  // namespace

Cut cut_at_decoder(nn::EncoderDecoder& network, const data::Preprocessing& input,
                   MapDetail detail) {
  const deploy::Session session =
      session_of(network.backbone(), network.unread_maps(), input, detail);
  const auto rows = [session, detail](const Tensor& images) {
    std::vector<Tensor> maps = session.run(std::vector{images});
    for (Tensor& map : maps) map = flatten(by_cell(map), 1);
    return detail == MapDetail::Exact ? cat(maps, 1) : to_bytes(cat(maps, 1));
  };
  return {network, rows,
          std::make_shared<RowDecoder>(network, session.graph().output_shapes(), input.size)};
}

std::int64_t values_in_maps(nn::EncoderDecoder& network, const data::Preprocessing& input) {
  const NoGrad no_grad;
  network.eval();
  const std::vector<Tensor> maps = network.backbone().features(blank_image(input));
  std::int64_t values = 0;
  for (std::size_t level = network.unread_maps(); level < maps.size(); ++level)
    values += maps[level].numel();
  return values;
}

LinearProbe::LinearProbe(nn::Backbone& backbone, const Task& task, const ModelInfo& info,
                         const data::Dataset& images, std::uint64_t seed)
    : task_(task),
      info_(info),
      session_(session_of(backbone,
                          std::ranges::count_if(backbone.feature_info(), is_finer_than_probe),
                          info.preprocessing, MapDetail::Rounded)),
      loader_(images,
              {.batch_size = kProbeBatch, .shuffle = true, .seed = seed, .background_threads = 0}) {
}

double LinearProbe::error_on(std::int64_t images,
                             const std::function<void(std::int64_t, std::int64_t)>& on_progress) {
  constexpr double kPenalty = 10;
  const NoGrad no_grad;
  const Size2d size = info_.preprocessing.size;
  const Size2d grid(ceil_div(size.height, kProbeStride), ceil_div(size.width, kProbeStride));
  const std::int64_t batches = std::min(images / kProbeBatch, loader_.size());
  while (batches_run_ < batches) {
    const data::Batch batch = loader_.load(0, batches_run_);
    std::vector<Tensor> coarse = session_.run(std::vector{batch.images});
    for (Tensor& map : coarse) map = upsample(map, {.size = grid, .mode = UpsampleMode::Bilinear});
    const std::int64_t half = batches_run_++ % 2;
    features_[half].push_back(flatten(by_cell(cat(coarse, 1)), 0, 2));
    targets_[half].push_back(flatten(by_cell(task_.coverage(batch.labels, grid, info_)), 0, 2));
    if (on_progress) on_progress(kProbeBatch * batches_run_, kProbeBatch * batches);
  }
  if (batches < 2) return 1;
  double squared_error = 0, variance = 0;
  for (const int fitted : {0, 1}) {
    const Tensor known = cat(targets_[fitted]), truth = cat(targets_[1 - fitted]);
    const LinearFit fit = fit_ridge(cat(features_[fitted]), known, kPenalty);
    squared_error += sum(pow(linear(cat(features_[1 - fitted]), fit.weight, fit.bias) - truth, 2))
                         .item<double>();
    variance += sum(pow(truth - mean(known, 0), 2)).item<double>();
  }
  return variance > 0 ? squared_error / variance : 1;
}

}  // namespace linnet::training
