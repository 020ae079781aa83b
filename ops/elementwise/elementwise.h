#pragma once

#include <utility>

#include "core/internal/launch.h"
#include "core/internal/strided_loop.h"
#include "core/internal/tensor_impl.h"
#include "ops/elementwise/broadcast.h"
#include "ops/kernels/elementwise/formula.h"

// The loops behind the elementwise functions. They run inside an Op, in parallel, and broadcast
// their operands. `op` names the function if the shapes do not allow that.
namespace linnet {

using kernels::Formula;

/// One vectorised pass. The operands have one floating-point dtype.
Tensor evaluate(std::string_view op, Formula formula, std::vector<Tensor> operands);

template <typename Out, typename... In, typename Function, std::size_t... kInput>
void map_run(const Run run, const KernelCall call, Function function,
             std::index_sequence<kInput...> /*unused*/) {
  for (std::int64_t i = 0; i < run.count; ++i) {
    call.out<Out>()[run.offset[0] + i] = static_cast<Out>(
        function(call.in<In>(kInput)[run.offset[kInput + 1] + i * run.stride[kInput + 1]]...));
  }
}

/// Launches `body(run, call)` for each run of the operands and a new tensor, which it returns.
template <typename Body>
Tensor map_runs(std::string_view op, DType dtype, const std::vector<Tensor>& operands, Body body) {
  const Broadcast broadcast(op, operands, dtype);
  launch(
      operands, broadcast.output,
      [loop = StridedLoop(broadcast.output.shape(), broadcast.strides), body](
          const KernelCall& call) { loop.for_each_run([&](const Run& run) { body(run, call); }); });
  return broadcast.output;
}

/// A plain loop, where bools or integers take part. `function` gets an element of each operand.
template <typename Out, typename... In, typename Function, typename... Operands>
Tensor map_elements(std::string_view op, Function function, const Operands&... operands) {
  return map_runs(op, dtype_of<Out>, {operands...}, [=](const Run& run, const KernelCall& call) {
    map_run<Out, In...>(run, call, function, std::index_sequence_for<In...>());
  });
}

/// For two operands of one dtype that is not floating-point. `function` works in int64.
template <typename Function>
Tensor map_integers(std::string_view op, const Tensor& left, const Tensor& right,
                    Function function) {
  using Wide = std::int64_t;
  return map_elements<Wide, Wide, Wide>(op, function, left.to(DType::Int64), right.to(DType::Int64))
      .to(left.dtype());
}

}  // namespace linnet
