#pragma once

#include <utility>

#include "core/src/strided_loop.h"
#include "core/src/tensor_impl.h"
#include "ops/src/broadcast.h"
#include "ops/src/kernels/formula.h"

// The loops behind the elementwise functions. They run inside an Op, in parallel, and broadcast
// their operands. `op` names the function if the shapes do not allow that.
namespace linnet {

using kernels::Formula;

/// One vectorised pass. The operands have one floating-point dtype.
Tensor evaluate(std::string_view op, Formula formula, std::vector<Tensor> operands);

template <typename Out, typename Function, std::size_t... kInput, typename... In>
void map_run(const Run run, Function function, std::index_sequence<kInput...> /*unused*/,
             Out* output, const In*... inputs) {
  for (std::int64_t i = 0; i < run.count; ++i) {
    output[run.offset[0] + i] =
        static_cast<Out>(function(inputs[run.offset[kInput + 1] + i * run.stride[kInput + 1]]...));
  }
}

/// A plain loop, where bools or integers take part. `function` gets an element of each operand.
template <typename Out, typename... In, typename Function, typename... Tensors>
Tensor map_elements(std::string_view op, Function function, const Tensors&... operands) {
  const Broadcast broadcast(op, {operands...}, dtype_of<Out>);
  for_each_run(broadcast.output.shape(), broadcast.strides,
               [function, output = write_pointer<Out>(broadcast.output),
                ... inputs = operands.template data<In>()](const Run& run) {
                 map_run(run, function, std::index_sequence_for<In...>(), output, inputs...);
               });
  return broadcast.output;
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
