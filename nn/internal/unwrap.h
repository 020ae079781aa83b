#pragma once

#include <linnet/module.h>

namespace linnet::nn {

/// The weights without the prefixes that PyTorch's wrappers add, such as "module." and
/// "_orig_mod.". A prefix that any of `own` has is not a wrapper's.
TensorMap unwrap(TensorMap weights, const TensorMap& own);

}  // namespace linnet::nn
