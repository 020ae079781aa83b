// The table of activations. Each row has a name, an ONNX form, a value and a gradient, in which x
// is the input, p the parameter and g the output's gradient. Every row fuses into the kernels
// around it, and keeps NaN. A row may add a cheaper gradient, for where its value y is at hand.
#if defined(LINNET_ACTIVATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_ACTIVATION_INL_H
#undef LINNET_ACTIVATION_INL_H
#else
#define LINNET_ACTIVATION_INL_H
#endif

#include <array>
#include <cmath>
#include <numbers>
#include <tuple>

#include "core/internal/parallel.h"
#include "ops/kernels/elementwise/activation.h"
#include "ops/kernels/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename T>
struct Activations {
  using V = Vec<T>;
  using Name = const std::string&;

  static HWY_INLINE V number(double value) { return splat(static_cast<T>(value)); }

  struct Identity {
    static std::string onnx(OnnxBuilder&, Name x, float) { return x; }
    static constexpr ActivationInfo kInfo = {"none", Int8Form::Limits, -kInfinity<float>,
                                             kInfinity<float>};
    static HWY_INLINE V value(V x, V) { return x; }
    static HWY_INLINE V gradient(V, V, V g) { return g; }
  };

  struct Relu {
    static std::string onnx(OnnxBuilder& out, Name x, float) { return out.op("Relu", {x}); }
    static constexpr ActivationInfo kInfo = {"relu", Int8Form::Limits, 0, kInfinity<float>};
    static HWY_INLINE V value(V x, V) { return clamp(x, number(0), splat(kInfinity<T>)); }
    static HWY_INLINE V gradient(V x, V, V g) {
      return hn::IfThenZeroElse(hn::Le(x, number(0)), g);
    }
  };

  struct Relu6 {
    static std::string onnx(OnnxBuilder& out, Name x, float) {
      return out.op("Clip", {x, out.scalar(0), out.scalar(6)});
    }
    static constexpr ActivationInfo kInfo = {"relu6", Int8Form::Limits, 0, 6};
    static HWY_INLINE V value(V x, V) { return clamp(x, number(0), number(6)); }
    static HWY_INLINE V gradient(V x, V, V g) {
      return hn::IfThenZeroElse(hn::Or(hn::Le(x, number(0)), hn::Ge(x, number(6))), g);
    }
  };

  struct LeakyRelu {
    static std::string onnx(OnnxBuilder& out, Name x, float p) {
      return out.op("LeakyRelu", {x}, {{"alpha", p}});
    }
    static constexpr ActivationInfo kInfo = {"leaky_relu"};
    static HWY_INLINE V value(V x, V p) { return gradient(x, p, x); }
    static HWY_INLINE V gradient(V x, V p, V g) {
      return hn::IfThenElse(hn::Gt(x, number(0)), g, g * p);
    }
  };

  struct Hardsigmoid {
    static std::string onnx(OnnxBuilder& out, Name x, float) {
      return out.op("HardSigmoid", {x}, {{"alpha", 1.F / 6}});
    }
    static constexpr ActivationInfo kInfo = {"hardsigmoid", Int8Form::Hardsigmoid};
    static HWY_INLINE V value(V x, V p) { return Relu6::value(x + number(3), p) * splat(T{1} / 6); }
    // PyTorch rounds this slope to float32 in float64 too, and whole networks are compared with it.
    static HWY_INLINE V gradient(V x, V, V g) {
      return hn::IfThenElseZero(hn::Lt(hn::Abs(x), number(3)), g * number(1.0F / 6));
    }
  };

  struct Hardswish {
    static std::string onnx(OnnxBuilder& out, Name x, float) { return out.op("HardSwish", {x}); }
    static constexpr ActivationInfo kInfo = {"hardswish", Int8Form::Hardswish};
    static HWY_INLINE V value(V x, V p) { return x * Hardsigmoid::value(x, p); }
    static HWY_INLINE V gradient(V x, V, V g) {
      const V curved = g * hn::MulAdd(x, splat(T{1} / 3), number(0.5));
      return hn::IfThenZeroElse(hn::Le(x, number(-3)),
                                hn::IfThenElse(hn::Lt(x, number(3)), curved, g));
    }
  };

  struct Sigmoid {
    static std::string onnx(OnnxBuilder& out, Name x, float) { return out.op("Sigmoid", {x}); }
    static constexpr ActivationInfo kInfo = {"sigmoid"};
    static HWY_INLINE V value(V x, V) { return sigmoid(x); }
    static HWY_INLINE V gradient(V x, V, V g) { return gradient_at(x, sigmoid(x), g); }
    static HWY_INLINE V gradient_at(V, V y, V g) { return g * (number(1) - y) * y; }
  };

  /// The slope of x * sigmoid(gate), where `reach` is x times the gate's slope.
  static HWY_INLINE V gated_slope(V gate, V reach) {
    const V open = sigmoid(gate);
    return hn::MulAdd(hn::NegMulAdd(open, open, open), reach, open);
  }

  /// The gate of y = x * gate, which is a half at 0.
  static HWY_INLINE V gate_of(V x, V y) {
    return hn::IfThenElse(hn::Lt(hn::Abs(x), number(1e-30)), number(0.5), y / x);
  }

  struct Silu {
    static std::string onnx(OnnxBuilder& out, Name x, float) {
      return out.op("Mul", {x, out.op("Sigmoid", {x})});
    }
    static constexpr ActivationInfo kInfo = {"silu"};
    static HWY_INLINE V value(V x, V) { return x / inverse_sigmoid(x); }
    static HWY_INLINE V gradient(V x, V, V g) { return g * gated_slope(x, x); }
    static HWY_INLINE V gradient_at(V x, V y, V g) {
      const V open = gate_of(x, y);
      return g * hn::MulAdd(y, number(1) - open, open);
    }
  };

  static constexpr double kPeakDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

  /// x * (1 + curve) / 2
  static std::string gelu_onnx(OnnxBuilder& out, Name x, Name curve) {
    return out.op("Mul",
                  {out.op("Mul", {x, out.op("Add", {curve, out.scalar(1)})}), out.scalar(0.5)});
  }

  struct Gelu {
    static std::string onnx(OnnxBuilder& out, Name x, float) {
      return gelu_onnx(out, x,
                       out.op("Erf", {out.op("Div", {x, out.scalar(std::numbers::sqrt2)})}));
    }
    static constexpr ActivationInfo kInfo = {"gelu"};
    static HWY_INLINE V value(V x, V) { return gelu(x); }
    static HWY_INLINE V gradient(V x, V, V g) {
      return g * hn::MulAdd(x, bell(x, number(kPeakDensity)), normal_cdf(x));
    }
    static HWY_INLINE V gradient_at(V x, V y, V g) {
      return g * hn::MulAdd(x, bell(x, number(kPeakDensity)), gate_of(x, y));
    }
  };

  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel where u is negative.
  struct TanhGelu {
    static constexpr double kLinear = 4 * kPeakDensity;
    static constexpr double kCubic = 0.044715 * kLinear;
    static HWY_INLINE V gate(V x, double cubic = kCubic) {
      return x * hn::MulAdd(x * x, number(cubic), number(kLinear));
    }
    static std::string onnx(OnnxBuilder& out, Name x, float) {
      const std::string bend = out.op("Mul", {out.op("Mul", {x, x}), out.scalar(kCubic / 2)});
      const std::string u = out.op("Mul", {x, out.op("Add", {bend, out.scalar(kLinear / 2)})});
      return gelu_onnx(out, x, out.op("Tanh", {u}));
    }
    static constexpr ActivationInfo kInfo = {"gelu_tanh"};
    static HWY_INLINE V value(V x, V) { return x / inverse_sigmoid(gate(x)); }
    static HWY_INLINE V gradient(V x, V, V g) {
      return g * gated_slope(gate(x), gate(x, 3 * kCubic));
    }
  };

  // Past 20 it is x itself, as in PyTorch.
  struct Softplus {
    static std::string onnx(OnnxBuilder& out, Name x, float p) {
      return out.op("Div",
                    {out.op("Softplus", {out.op("Mul", {x, out.scalar(p)})}), out.scalar(p)});
    }
    static constexpr ActivationInfo kInfo = {"softplus"};
    static HWY_INLINE V value(V x, V p) {
      return hn::IfThenElse(hn::Gt(x * p, number(20)), x, log1p(exp(x * p)) / p);
    }
    static HWY_INLINE V gradient(V x, V p, V g) {
      return hn::IfThenElse(hn::Gt(x * p, number(20)), g, g * sigmoid(x * p));
    }
  };

  using Table = std::tuple<Identity, Relu, Relu6, LeakyRelu, Hardsigmoid, Hardswish, Sigmoid, Silu,
                           Gelu, TanhGelu, Softplus>;
};

inline constexpr auto kActivationInfo =
    std::apply([](auto... row) { return std::array{row.kInfo...}; }, Activations<float>::Table());

/// A row with its parameter at hand.
template <typename T, typename Row>
struct InlineActivation : Row {
  HWY_INLINE explicit InlineActivation(Activation activation)
      : parameter(splat(static_cast<T>(activation.parameter))) {}
  HWY_INLINE Vec<T> value(Vec<T> x) const { return Row::value(x, parameter); }
  HWY_INLINE Vec<T> gradient(Vec<T> x, Vec<T> g) const { return Row::gradient(x, parameter, g); }

  Vec<T> parameter;
};

/// Calls `body.operator()<Function>()`, where Function is the InlineActivation for this row.
template <typename T, std::size_t kRow = 0, typename Body>
HWY_INLINE void with_inline_activation(Activation activation, const Body& body) {
  if constexpr (kRow < kActivationInfo.size()) {
    using Row = std::tuple_element_t<kRow, typename Activations<T>::Table>;
    if (activation.row == kRow) return body.template operator()<InlineActivation<T, Row>>();
    with_inline_activation<T, kRow + 1>(activation, body);
  }
}

/// As `kernels::activate`, on this thread.
template <typename T>
void activate_run(Activation activation, std::int64_t count, const T* input, const T* gradient,
                  T* output);

/// Any row, by a call for each vector.
template <typename T>
struct CalledActivation {
  HWY_INLINE explicit CalledActivation(Activation chosen) : activation(chosen) {}
  HWY_INLINE Vec<T> value(Vec<T> x) const { return apply(x, nullptr); }
  HWY_INLINE Vec<T> gradient(Vec<T> x, Vec<T> g) const {
    T lanes[kLanes<T>];
    store(g, lanes);
    return apply(x, lanes);
  }
  HWY_INLINE Vec<T> apply(Vec<T> x, const T* g) const {
    T lanes[kLanes<T>];
    store(x, lanes);
    activate_run(activation, kLanes<T>, lanes, g, lanes);
    return load(lanes);
  }

  Activation activation;
};

/// As `with_inline_activation`, for a large kernel. Where the C library would compute the curves,
/// a copy of the kernel for each gains nothing, so they share one.
template <typename T, std::size_t kRow = 0, typename Body>
HWY_INLINE void with_activation(Activation activation, const Body& body) {
  constexpr bool kHasVectorMath = HWY_NATIVE_FMA && std::is_same_v<T, float>;
  if constexpr (kHasVectorMath) {
    with_inline_activation<T>(activation, body);
  } else if constexpr (kRow == kActivationInfo.size()) {
    body.template operator()<CalledActivation<T>>();
  } else {
    if constexpr (kActivationInfo[kRow].int8 != Int8Form::InFloat) {
      using Row = std::tuple_element_t<kRow, typename Activations<T>::Table>;
      if (activation.row == kRow) return body.template operator()<InlineActivation<T, Row>>();
    }
    with_activation<T, kRow + 1>(activation, body);
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
