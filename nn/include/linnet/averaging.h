#pragma once

#include <linnet/module.h>

#include <cstdint>
#include <optional>
#include <utility>

namespace linnet::nn {

/// Options for `AveragedModel`.
struct AveragedModelOptions {
  /// The decay of an exponential moving average (EMA), such as 0.999. Without it, every update
  /// counts equally, as in stochastic weight averaging (SWA).
  std::optional<double> decay = {};
  /// Whether floating-point buffers, such as batch norm's statistics, are averaged or only copied.
  bool use_buffers = false;
};

/// A network whose weights are the average of another network's weights over time. Its state has
/// PyTorch's names, "module.*" and "n_averaged".
class AveragedModel : public Module {
 public:
  /// Starts the average from a clone of the model that is being trained.
  template <std::derived_from<Module> Network>
  explicit AveragedModel(const Network& model, const AveragedModelOptions& options = {})
      : AveragedModel(nn::clone(model), options) {}

  /// Keeps the average in `network`, a module or a unique_ptr to one, which must have the structure
  /// of the model that is being trained. Use this for a model that cannot be cloned.
  template <typename Network, std::enable_if_t<!std::is_reference_v<Network>, int> = 0>
  explicit AveragedModel(Network&& network, const AveragedModelOptions& options = {})
      : options_(checked(options)), module_(&child("module", std::forward<Network>(network))) {
    clone_with<AveragedModel>(*module_, options);
  }

  /// Adds the model's present weights to the average. The first call copies them.
  void update(const Module& model);

  Tensor forward(const Tensor& input) override { return (*module_)(input); }
  std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs) override {
    return (*module_)(inputs);
  }
  /// Returns the network that holds the averaged weights.
  Module& module() const { return *module_; }

 private:
  static AveragedModelOptions checked(const AveragedModelOptions& options);

  AveragedModelOptions options_;
  Module* module_;
  Tensor count_ = buffer("n_averaged", zeros({}, DType::Int64));
};

/// Measures a model's batch-norm statistics anew, as averaged weights need:
///
///     nn::BatchNormAverage statistics(model);
///     for (const data::Batch& batch : loader) statistics.update(batch.images);
class BatchNormAverage {
 public:
  /// Prepares to measure the statistics of `model`, which must outlive this object.
  explicit BatchNormAverage(Module& model) : model_(&model) {}

  /// Runs the model on a batch [N, ...], and sets the running statistics to their average over the
  /// batches so far, weighted by batch size. The other layers run in evaluation mode, and every
  /// layer gets its mode back.
  void update(const Tensor& batch);

 private:
  Module* model_;
  std::int64_t samples_ = 0;
};

}  // namespace linnet::nn
