#pragma once

#include <linnet/module.h>

namespace linnet::nn {

/// Returns the weights without the prefixes that PyTorch's wrappers add, such as "module." and
/// "_orig_mod.". A prefix is kept if a name in `own`, the model's state, has it too.
TensorMap unwrap(TensorMap weights, const TensorMap& own);

}  // namespace linnet::nn
