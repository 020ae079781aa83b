#pragma once

#include <linnet/prediction.h>

#include <cstdint>
#include <vector>

namespace linnet {

/// The images in the dtype of the network's parameters.
Tensor as_input_of(const nn::Module& network, const Tensor& images);

/// Throws unless the outputs are [N, classes]. Without names, any number of classes will do.
void check_rows(const Tensor& outputs, const ModelInfo& info);

/// Records no gradient. An output that is NaN or +inf is an Error.
Tensor infer(const TaskModel& model, const Tensor& images);
Tensor infer(const TaskModel& model, const data::Image& image);

/// [N, ...] -> the values of each of the N.
std::vector<std::vector<double>> rows_of(const Tensor& tensor);

/// Enough images to share among the threads, and few enough that their activations stay small.
std::int64_t evaluation_batch_size(Size2d size);

}  // namespace linnet
