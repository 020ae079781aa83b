#pragma once

#include <linnet/prediction.h>

#include <cstdint>
#include <vector>

namespace linnet {

/// Returns the inputs, with those of floating point in the dtype of the network's parameters.
std::vector<Tensor> as_inputs_of(const nn::Module& network, std::vector<Tensor> inputs);

/// Throws if the model would see a 16-bit image nearly blank, or clamped.
void check_levels(const data::Image& image, const data::Preprocessing& input);

/// The fields of `PredictOptions` that a task reads.
struct UsedOptions {
  bool threshold = false;
  bool tiles = false;
  bool top = false;  ///< And `reject_unknown`.
};
/// Throws if any other option is set.
void refuse_options(const PredictOptions& options, const ModelInfo& info, UsedOptions used);

/// Throws unless the outputs are [N, classes]. Without names, any number of classes will do.
void check_rows(const Tensor& outputs, const ModelInfo& info);

/// Records no gradient. An output that is NaN or +inf is an Error.
std::vector<Tensor> infer(const TaskModel& model, const Tensor& images);
/// Preprocesses one image, and returns the first output for it, [1, ...].
Tensor infer(const TaskModel& model, const data::Image& image);

/// [N, ...] -> the values of each of the N.
std::vector<std::vector<double>> rows_of(const Tensor& tensor);

/// Enough images to share among the threads, and few enough that their activations stay small.
std::int64_t evaluation_batch_size(Size2d size);

}  // namespace linnet
