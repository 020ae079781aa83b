#include "train/src/inference.h"

#include <linnet/autograd.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>

#include "core/src/check.h"

namespace linnet::training {

Tensor as_input_of(const nn::Module& network, const Tensor& images) {
  const std::vector<Tensor> parameters = network.parameters();
  return parameters.empty() ? images : images.to(parameters.front().dtype());
}

Tensor logits_of(std::string_view op, nn::Module& network, const Tensor& images,
                 std::size_t classes) {
  Tensor logits = network(as_input_of(network, images));
  check_rank(op, "the network's output", logits, 2);
  const Shape expected = {images.size(0),
                          classes == 0 ? logits.size(1) : static_cast<std::int64_t>(classes)};
  if (logits.shape() != expected) {
    fail("{}: the network gives {}, but {} images of {} classes need {}", op, logits.shape(),
         expected[0], expected[1], expected);
  }
  return logits;
}

std::vector<double> log_probabilities(std::string_view op, nn::Module& network,
                                      const Tensor& images, std::size_t classes) {
  const NoGrad no_grad;
  const Tensor logits = logits_of(op, network, images, classes).to(DType::Float64);
  std::vector<double> values = log_softmax(logits, 1).to_vector<double>();
  if (std::any_of(values.begin(), values.end(), [](double value) { return std::isnan(value); })) {
    fail("{}: the network's output is NaN or infinite, so its training has diverged", op);
  }
  return values;
}

}  // namespace linnet::training
