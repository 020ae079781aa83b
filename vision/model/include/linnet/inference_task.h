#pragma once

#include <linnet/prediction.h>

#include <memory>
#include <string>
#include <vector>

namespace linnet {

/// The part of a task that inference needs: how to build the network, and how its outputs become a
/// prediction. `Task` adds training. A program that links only linnet::runtime derives its custom
/// task from this class.
class InferenceTask {
 public:
  virtual ~InferenceTask() = default;

  /// Returns the task's name, such as "classify", which model files record.
  virtual std::string name() const = 0;

  /// Builds the network with random weights. By default it is the built-in model
  /// `info.architecture`, with an output for each class.
  virtual std::unique_ptr<nn::Module> network(const ModelInfo& info) const;

  /// Predicts for one image of any size. By default it preprocesses the image, and returns the
  /// network's first output as `Prediction::values`.
  virtual Prediction predict(const data::Image& image, const TaskModel& model,
                             const PredictOptions& options) const;

  /// Throws an Error for an option that this task has no use for. By default it accepts them all.
  virtual void check_options(const PredictOptions& options, const ModelInfo& info) const;

  /// Returns warnings about a prediction for an image of this size, such as that it is far larger
  /// than the training images. By default there are none.
  virtual std::vector<std::string> warnings(Size2d image, const ModelInfo& info,
                                            const PredictOptions& options) const;
};

}  // namespace linnet
