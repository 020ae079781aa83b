#pragma once

#include <linnet/optimizer.h>

#include <memory>
#include <optional>

#include "vision/train/internal/stored.h"

namespace linnet::training {

/// AdamW, and where the recipe asks, Muon for the weights of the hidden layers. Or a
/// program's own.
class RunOptimizer {
 public:
  RunOptimizer(nn::Module& network, const Recipe& recipe, const TrainOptions& options);

  /// Sets the rate, and clears the gradients.
  void begin_step(double lr);
  void step();
  double lr() const { return main_->lr(); }

  nn::TensorMap state() const;
  void load_state(nn::TensorMap state);

 private:
  std::unique_ptr<nn::Optimizer> main_;
  std::optional<nn::Muon> muon_;
};

}  // namespace linnet::training
