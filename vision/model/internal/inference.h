#pragma once

#include <linnet/prediction.h>

#include <cstdint>
#include <vector>

namespace linnet {

/// Returns the inputs, with those of floating point in the dtype of the network's parameters.
std::vector<Tensor> as_inputs_of(const nn::Module& network, std::vector<Tensor> inputs);

/// Throws if the model would see a 16-bit image nearly blank, or clamped.
void check_levels(const data::Image& image, const data::Preprocessing& input);

/// Says which fields of `PredictOptions` a task reads.
struct UsedOptions {
  bool threshold = false;
  bool tiles = false;
  bool top = false;  ///< Whether it reads `top` and `reject_unknown`.
};
/// Throws if an option is set that the task does not read.
void refuse_options(const PredictOptions& options, const ModelInfo& info, UsedOptions used);

/// Throws unless the outputs are [N, classes]. If the classes have no names, any number of them
/// will do.
void check_rows(const Tensor& outputs, const ModelInfo& info);

/// Runs the model without recording gradients. An output that is NaN or +inf is an Error.
std::vector<Tensor> infer(const TaskModel& model, const Tensor& images);
/// Preprocesses one image, and returns the first output for it, [1, ...].
Tensor infer(const TaskModel& model, const data::Image& image);

/// Splits a tensor [N, ...] into N lists of values.
std::vector<std::vector<double>> rows_of(const Tensor& tensor);

/// Returns a batch size for scoring that is large enough to share among the threads, and small
/// enough to keep the activations small.
std::int64_t evaluation_batch_size(Size2d size);

}  // namespace linnet
