// Retrains and predicts from frames in memory, inside a shared library.
#include "inspector.h"

#include <linnet/linnet.h>

#include <mutex>
#include <optional>

using namespace linnet;

namespace {

data::Frame frame_of(const CameraFrame& frame) {
  return {.pixels = frame.pixels,
          .height = frame.height,
          .width = frame.width,
          .row_stride = frame.row_stride};
}

}  // namespace

struct Inspector::State {
  std::vector<std::string> classes;
  std::vector<data::Image> images;
  std::vector<std::int64_t> labels;

  std::mutex mutex;
  std::optional<Classifier> in_service;
};

Inspector::Inspector(std::vector<std::string> classes) : state_(std::make_unique<State>()) {
  state_->classes = std::move(classes);
}

Inspector::~Inspector() = default;

void Inspector::add_example(const CameraFrame& frame, int label) {
  state_->images.emplace_back(frame_of(frame));
  state_->labels.push_back(label);
}

double Inspector::retrain() {
  // Training changes its network, so it gets a new one while the old one goes on predicting.
  const auto network = std::make_shared<nn::Sequential>(
      nn::Conv2d(1, 8, 3, {.bias = false}), nn::BatchNorm(8), nn::ReLU(), nn::GlobalAvgPool(),
      nn::Linear(8, std::ssize(state_->classes)));
  Trainer trainer(data::Dataset(state_->classes, state_->images, state_->labels),
                  {.network = network,
                   .preprocessing = {.size = 16},
                   .epochs = 5,
                   .batch_size = 8,
                   .lr = 0.05});
  const TrainResult result = trainer.run();

  const std::lock_guard lock(state_->mutex);
  state_->in_service = trainer.classifier();
  return result.evaluation.accuracy();
}

std::string Inspector::predict(const CameraFrame& frame) const {
  std::unique_lock lock(state_->mutex);
  // A copy shares the network, and keeps it alive if `retrain` replaces it meanwhile.
  const std::optional<Classifier> classifier = state_->in_service;
  lock.unlock();
  return classifier ? classifier->predict(frame_of(frame)).label : "unknown";
}
