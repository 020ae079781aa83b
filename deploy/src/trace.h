#pragma once

#include <linnet/module.h>

#include <functional>
#include <string>
#include <vector>

#include "deploy/src/node.h"

namespace linnet::deploy {

/// The result of an earlier call, a tensor that owes nothing to the module's inputs, or none.
struct Operand {
  int call = -1;
  Tensor constant = {};
  bool for_each_sample = false;  ///< Whether the constant [1, ...] is repeated over the batch.
};

struct Call {
  std::string op;
  const OpDef* def = nullptr;  ///< Null for one that a graph cannot hold.
  std::string layer = {};
  std::vector<Operand> operands = {};
  Settings settings = {};
  Shape shape = {};
  DType dtype = DType::Float32;
};

using Forward = std::function<Tensors(const Tensors&)>;

/// The inputs, the ops that lead from them to the outputs, and a last call that takes those.
std::vector<Call> trace(nn::Module& module, const Tensors& inputs, const Forward& forward);

/// Throws "capture: `op` in layer `layer` `reason`".
[[noreturn]] void refuse(const Call& call, std::string_view reason);

}  // namespace linnet::deploy
