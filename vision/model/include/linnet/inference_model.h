#pragma once

#include <linnet/prediction.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

namespace linnet {

/// A trained model of any task, for a program that only predicts: it links linnet::runtime alone.
/// Copies share the weights, and any number of threads may predict at once.
class InferenceModel {
 public:
  /// Opens a model, checkpoint, graph or int8 file that Linnet wrote, and plans its session.
  static InferenceModel load(const std::filesystem::path& path);
  /// The same from such a file's bytes, which are not needed afterwards.
  static InferenceModel from_bytes(std::span<const std::byte> bytes);

  /// The image may have any size. Takes a `data::Frame` too.
  TaskPrediction predict(const data::Image& image, const PredictOptions& options = {}) const;
  /// Shares the frames out among the threads. Each gives what it gives alone.
  std::vector<TaskPrediction> predict_batch(std::span<const data::Frame> frames,
                                            const PredictOptions& options = {}) const;

  const ModelInfo& info() const;

 private:
  struct State;
  explicit InferenceModel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace linnet
