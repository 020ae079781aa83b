#pragma once

#include <linnet/autograd.h>
#include <linnet/module.h>

#include <map>
#include <string>
#include <vector>

namespace linnet::deploy {

/// The result of an earlier call, a tensor that owes nothing to the module's input, or none.
struct Operand {
  int call = -1;
  Tensor constant = {};
  bool for_each_sample = false;  ///< Whether the constant [1, ...] is repeated over the batch.
};

struct Call {
  std::string op;
  std::string layer = {};
  std::vector<Operand> operands = {};
  std::map<std::string, decltype(Attribute::value)> attributes = {};
  Shape shape = {};
  DType dtype = DType::Float32;
};

/// The ops that lead from a module's input, which is the first call, to its output, the last.
struct Trace {
  std::vector<Call> calls;
  Tensor output;
};

Trace trace(nn::Module& module, const Tensor& input);

/// Throws "capture: `op` in layer `layer` `reason`".
[[noreturn]] void refuse(const Call& call, std::string_view reason);

}  // namespace linnet::deploy
