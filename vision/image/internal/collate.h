#pragma once

#include <linnet/sample.h>

#include <string>
#include <vector>

namespace linnet::data {

/// The tensor that one field of one sample adds to a batch.
struct FieldTensor {
  std::string name;
  /// The values in row-major order, or for a picture [1, C, H, W] with the channels last.
  Tensor tensor;
  bool is_picture = false;
  /// The class of a `Label`, whose `tensor` then gives only the shape and dtype. For small images,
  /// allocating a tensor for each label would take a fifth of the loader's time.
  std::optional<std::int64_t> label = {};
};

/// Returns each field's tensor. Pictures are normalised as the image is.
std::vector<FieldTensor> tensors_of(const Fields& fields, const Preprocessing& preprocessing);

/// Throws unless `fields` have the names, dtypes and shapes of `first`, apart from their first
/// dimensions.
void check_alike(const std::vector<FieldTensor>& fields, const std::vector<FieldTensor>& first);

/// Stacks the tensors of one field from several samples. Their first dimension is padded with zeros
/// to the longest, or to `least_rows` if that is more.
Tensor collate(const std::vector<const FieldTensor*>& parts, std::int64_t least_rows = 0);

/// Returns a batch of no samples with the other dimensions, dtype and layout of `batch`.
Tensor without_rows(const Tensor& batch);

}  // namespace linnet::data
