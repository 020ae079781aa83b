#include "vision/model/internal/inference.h"

#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"

namespace linnet {

std::vector<Tensor> as_inputs_of(const nn::Module& network, std::vector<Tensor> inputs) {
  const std::vector<Tensor> parameters = network.parameters();
  for (Tensor& input : inputs) {
    if (!parameters.empty() && is_floating(input.dtype())) input = input.to(parameters[0].dtype());
  }
  return inputs;
}

void check_rows(const Tensor& outputs, const ModelInfo& info) {
  check_rank(info.task, "the network's output", outputs, 2);
  const Shape expected = {outputs.size(0),
                          info.classes.empty() ? outputs.size(1) : std::ssize(info.classes)};
  if (outputs.shape() != expected) {
    fail("{}: the network gives {}, but {} images of {} classes need {}", info.task,
         outputs.shape(), expected[0], expected[1], expected);
  }
}

std::vector<Tensor> TaskModel::outputs(const Tensor& images) const {
  std::vector<Tensor> all = inputs;
  all.insert(all.begin(), images);
  all = network(as_inputs_of(network, std::move(all)));
  if (all.empty()) fail("{}: the network gives no output", info.task);
  Tensor& first = all[0];
  check_floating(info.task, "the network's output", first);
  if (first.dim() == 0 || first.size(0) != images.size(0)) {
    fail("{}: the network gives {} for {} images", info.task, first.shape(), images.size(0));
  }
  if (info.output_scale.empty()) return all;
  check_rows(first, info);
  first = first * from_vector(info.output_scale).to(first.dtype()) +
          from_vector(info.output_shift).to(first.dtype());
  return all;
}

std::vector<Tensor> infer(const TaskModel& model, const Tensor& images) {
  const NoGrad no_grad;
  std::vector<Tensor> outputs = model.outputs(images);
  if (outputs[0].numel() > 0 && !std::isfinite(max(outputs[0]).item<double>())) {
    fail("{}: the network's output is NaN or infinite, so its training has diverged",
         model.info.task);
  }
  return outputs;
}

Tensor infer(const TaskModel& model, const data::Image& image) {
  return infer(model, data::preprocess(image, model.info.preprocessing))[0];
}

std::vector<std::vector<double>> rows_of(const Tensor& tensor) {
  const std::vector<double> values = tensor.to_vector<double>();
  std::vector<std::vector<double>> rows(tensor.size(0));
  for (std::int64_t i = 0; i < tensor.size(0); ++i) {
    const std::int64_t width = tensor.numel() / tensor.size(0);
    rows[i].assign(values.begin() + i * width, values.begin() + (i + 1) * width);
  }
  return rows;
}

std::int64_t evaluation_batch_size(Size2d size) {
  const std::int64_t pixels = size.height * size.width;
  return pixels == 0 ? 16 : std::clamp<std::int64_t>((1 << 19) / pixels, 2, 256);
}

}  // namespace linnet
