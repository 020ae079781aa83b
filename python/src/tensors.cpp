// Tensors and their tape, across DLPack.
#include <linnet/autograd.h>
#include <linnet/mixed_precision.h>

#include "core/internal/check.h"
#include "core/internal/launch.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"
#include "python/src/module.h"

namespace linnet::python {
namespace {

using Array = nb::ndarray<nb::device::cpu>;

Tensor borrow(const Array& array, bool requires_grad) {
  const bool is_double = array.dtype() == nb::dtype<double>();
  if (!is_double && array.dtype() != nb::dtype<float>())
    fail("a tensor must be float32 or float64");
  const auto owner = std::make_shared<Array>(array);
  return from_shared_memory({owner, array.data()},
                            {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                            is_double ? DType::Float64 : DType::Float32,
                            {array.stride_ptr(), array.stride_ptr() + array.ndim()})
      .set_requires_grad(requires_grad);
}

/// A DLPack capsule that the host may write to, so it is a copy if anything else sees the memory.
/// The tensor needs no gradient, and its handle is emptied.
nb::ndarray<> hand_over(Tensor& handle, const Shape& strides) {
  auto tensor = std::make_unique<Tensor>(std::exchange(handle, {}));
  void* data = nullptr;
  {
    const nb::gil_scoped_release unlocked;
    if (!is_exclusive(*tensor) || !same_strides(tensor->shape(), tensor->strides(), strides)) {
      const Tensor copy = empty_strided(tensor->shape(), strides, tensor->dtype());
      *tensor = copy.copy_(*tensor);
    }
    data = write_address(*tensor);
  }
  const std::vector<std::size_t> shape(tensor->shape().begin(), tensor->shape().end());
  const auto dtype = tensor->dtype() == DType::Float64 ? nb::dtype<double>() : nb::dtype<float>();
  const nb::capsule owner(tensor.release(),
                          [](void* own) noexcept { delete static_cast<Tensor*>(own); });
  return {data, shape.size(), shape.data(), owner, strides.data(), dtype, nb::device::cpu::value};
}

/// The tape behind several outputs, which it does not keep.
class Tape {
 public:
  explicit Tape(const std::vector<Tensor>& outputs)
      : root_(
            Op("outputs", outputs).finish(zeros({}), {}, [seeds = seeds_](const BackwardContext&) {
              return std::exchange(*seeds, {});
            })) {}

  /// From a gradient, or none, for each output, to one for each leaf.
  std::vector<std::optional<Tensor>> backward(const std::vector<std::optional<Tensor>>& gradients,
                                              const std::vector<Tensor>& leaves, bool retain) {
    seeds_->clear();
    for (const auto& gradient : gradients) seeds_->push_back(gradient.value_or(Tensor()));
    root_.backward({}, {.retain_graph = retain});
    std::vector<std::optional<Tensor>> results(leaves.size());
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      if (!leaves[i].grad().defined()) continue;
      results[i] = leaves[i].grad();
      leaves[i].set_grad({});
    }
    return results;
  }

 private:
  std::shared_ptr<std::vector<Tensor>> seeds_ = std::make_shared<std::vector<Tensor>>();
  Tensor root_;
};

}  // namespace

void bind_tensors(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_prop_ro("shape", &Tensor::shape)
      .def("detach", &Tensor::detach)
      .def_prop_ro("requires_grad", &Tensor::requires_grad);
  module.def("borrow", borrow);
  module.def("hand_over", hand_over);
  module.def("zeros", [](const Shape& shape, bool is_double) {
    return zeros(shape, is_double ? DType::Float64 : DType::Float32);
  });
  nb::class_<Tape>(module, "Tape")
      .def(nb::init<const std::vector<Tensor>&>())
      .def("backward", &Tape::backward, nb::arg(), nb::arg(), nb::arg(), WithoutGil());
  module.def("call_in_precision", [](bool mixed, const nb::callable& function) {
    const MixedPrecision scope(mixed);
    return function();
  });
}

}  // namespace linnet::python
