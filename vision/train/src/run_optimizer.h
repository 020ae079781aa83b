#pragma once

#include <linnet/optimizer.h>

#include <memory>
#include <optional>

#include "vision/train/src/setup.h"

namespace linnet::training {

/// AdamW, and where the recipe asks, Muon for the weights of the hidden layers. Or a
/// program's own.
class RunOptimizer {
 public:
  /// `updates` are those of the whole run.
  RunOptimizer(const RunSetup& run, std::int64_t updates);

  /// Returns the schedule's learning rate for an update, counting from 0.
  double scheduled_lr(std::int64_t update) const { return schedule_(update); }
  void zero_grad();
  /// Clips the gradients, if the recipe says so, and updates the parameters.
  void step(double lr);
  double lr() const { return main_->lr(); }

  nn::TensorMap state() const;
  void load_state(nn::TensorMap state);

 private:
  std::function<double(std::int64_t)> schedule_;
  std::vector<Tensor> parameters_;
  double clip_;
  std::unique_ptr<nn::Optimizer> main_;
  std::optional<nn::Muon> muon_;
};

}  // namespace linnet::training
