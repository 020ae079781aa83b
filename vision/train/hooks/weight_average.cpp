#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include "vision/model/internal/model_file.h"
#include "vision/train/hooks/hooks.h"
#include "vision/train/internal/network.h"

namespace linnet::training {
namespace {

// The network holds the weights that train during an epoch, and their average between epochs. This
// hook holds the other set.
class WeightAverage final : public TrainHook {
 public:
  WeightAverage(nn::Module& network, double decay)
      : network_(network), decay_(decay), other_(snapshot(network)) {}

  void before_step(TrainStep& /*step*/) override { put_in_network(/*average=*/false); }
  void before_scoring(nn::Module& /*network*/) override { put_in_network(/*average=*/true); }

  // As in timm, the first update copies the weights.
  void after_update(TrainStep& step) override {
    const NoGrad no_grad;
    for (const auto& [name, latest] : network_.state()) {
      const Tensor& average = other_.at(name);
      if (step.updates == 0 || !is_floating(latest.dtype())) {
        average.copy_(latest);
      } else {
        average.add_(latest - average, 1 - decay_);
      }
    }
  }

  nn::TensorMap state() const override {
    nn::TensorMap state;
    for (const auto& [name, tensor] : other_)
      state[(has_average_ ? "trained." : "average.") + name] = tensor;
    return state;
  }

  void load_state(const nn::TensorMap& state) override {
    has_average_ = tensors_under("average.", state).empty();
    const nn::TensorMap stored = tensors_under(has_average_ ? "trained." : "average.", state);
    for (const auto& [name, tensor] : other_) tensor.copy_(stored.at(name));
  }

 private:
  void put_in_network(bool average) {
    if (std::exchange(has_average_, average) == average) return;
    put_back(network_, std::exchange(other_, snapshot(network_)));
  }

  nn::Module& network_;
  double decay_;
  nn::TensorMap other_;
  bool has_average_ = false;  // Whether the network holds the average.
};

}  // namespace

std::shared_ptr<TrainHook> weight_average(nn::Module& network, double decay) {
  return std::make_shared<WeightAverage>(network, decay);
}

}  // namespace linnet::training
