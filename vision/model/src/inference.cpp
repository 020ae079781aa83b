#include "vision/model/internal/inference.h"

#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"

namespace linnet {

Tensor as_input_of(const nn::Module& network, const Tensor& images) {
  const std::vector<Tensor> parameters = network.parameters();
  return parameters.empty() ? images : images.to(parameters.front().dtype());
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

Tensor TaskModel::operator()(const Tensor& images) const {
  Tensor outputs = network(as_input_of(network, images));
  check_floating(info.task, "the network's output", outputs);
  if (outputs.dim() == 0 || outputs.size(0) != images.size(0)) {
    fail("{}: the network gives {} for {} images", info.task, outputs.shape(), images.size(0));
  }
  if (info.output_scale.empty()) return outputs;
  check_rows(outputs, info);
  return outputs * from_vector(info.output_scale).to(outputs.dtype()) +
         from_vector(info.output_shift).to(outputs.dtype());
}

Tensor infer(const TaskModel& model, const Tensor& images) {
  const NoGrad no_grad;
  Tensor outputs = model(images);
  if (outputs.numel() > 0 && !std::isfinite(max(outputs).item<double>())) {
    fail("{}: the network's output is NaN or infinite, so its training has diverged",
         model.info.task);
  }
  return outputs;
}

Tensor infer(const TaskModel& model, const data::Image& image) {
  return infer(model, data::preprocess(image, model.info.preprocessing));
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
