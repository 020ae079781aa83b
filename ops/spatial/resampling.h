#pragma once

#include <linnet/op_def.h>

#include <functional>
#include <vector>

#include "ops/kernels/resize/resize.h"

namespace linnet {

using kernels::Blend;

/// Gives the blend of position `at`, on an axis that goes from `inputs` to `outputs` positions.
using BlendRule = std::function<Blend(std::int64_t at, std::int64_t inputs, std::int64_t outputs)>;

/// Checks, computes and records the op: [N, C, H, W] -> [N, C, size.height, size.width].
Tensor resample_op(const OpDef& def, const Tensor& input, Size2d size, const BlendRule& rule,
                   std::vector<Attribute> attributes = {});

/// Any rule, exactly, for fixed sizes: along each axis a Gather or a MatMul.
std::string resampling_to_onnx(OnnxBuilder& onnx, const BlendRule& rule);

}  // namespace linnet
