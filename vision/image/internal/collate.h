#pragma once

#include <linnet/sample.h>

#include <string>
#include <vector>

namespace linnet::data {

/// What one field of one sample adds to a batch.
struct FieldTensor {
  std::string name;
  Tensor tensor;  ///< It is row-major, or for a picture [1, C, H, W] with the channels last.
  bool is_picture = false;
  /// A `Label` keeps its class here, and its `tensor` gives only the shape and dtype. For small
  /// images, a tensor for each label would take a fifth of the time.
  std::optional<std::int64_t> label = {};
};

/// Gives each field's tensor. Pictures are normalised.
std::vector<FieldTensor> tensors_of(const Fields& fields, const Preprocessing& preprocessing);

/// Refuses fields that cannot share a batch with `first`.
void check_alike(const std::vector<FieldTensor>& fields, const std::vector<FieldTensor>& first);

/// Stacks one field of samples that are alike. Their first dimension is padded with zeros to the
/// longest, or to `least_rows` if that is more.
Tensor collate(const std::vector<const FieldTensor*>& parts, std::int64_t least_rows = 0);

/// Gives a batch of no samples that is otherwise like this one.
Tensor without_rows(const Tensor& batch);

}  // namespace linnet::data
