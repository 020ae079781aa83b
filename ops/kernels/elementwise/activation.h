#pragma once

#include <linnet/op_def.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace linnet::kernels {

/// How a layer that gives bytes applies an activation.
enum class Int8Form {
  InFloat,      ///< Applies it to the sums, as floats. This suits any activation.
  Limits,       ///< Clamps while rounding, for one that only clamps to [low, high].
  Hardsigmoid,  ///< Applies a hardsigmoid to bytes, rounding as ONNX Runtime does.
  Hardswish,    ///< Applies a hardswish to bytes, rounding as ONNX Runtime does.
};

/// A row of the table in activation-inl.h, apart from its arithmetic and its ONNX form.
struct ActivationInfo {
  std::string_view name;
  Int8Form int8 = Int8Form::InFloat;
  float low = 0;
  float high = 0;
};

/// A row of that table, with its one parameter if it has any. The default is the identity.
struct Activation {
  static std::optional<Activation> named(std::string_view name, double parameter = 0);

  bool is_identity() const { return row == 0; }
  const ActivationInfo& info() const;
  bool only_clamps() const { return info().int8 == Int8Form::Limits; }
  /// Writes the activation of `x`, and returns the name of the result.
  std::string to_onnx(OnnxBuilder& onnx, const std::string& x) const;

  int row = 0;
  double parameter = 0;
};

/// output = activation(input), or with `gradient`, that times the activation's slope at `input`.
void activate(Activation activation, DType dtype, std::int64_t count, const void* input,
              const void* gradient, void* output);

}  // namespace linnet::kernels
