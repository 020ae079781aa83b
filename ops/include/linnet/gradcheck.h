#pragma once

#include <linnet/tensor.h>

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace linnet {

/// The options of `gradcheck`. An element passes if |backward - numerical| <= atol + rtol *
/// |numerical|.
struct GradcheckOptions {
  double eps = 1e-6;   ///< The step of the central differences.
  double atol = 1e-6;  ///< The absolute tolerance.
  double rtol = 1e-5;  ///< The relative tolerance, as a share of the numerical gradient.
};

/// The result of `gradcheck`.
struct GradcheckResult {
  bool ok = true;  ///< Whether every gradient passed.
  /// For a failure, the first input and element that fail, with both values of the gradient.
  std::string message = {};
};

/// Compares backward with finite differences, at every element of each input that requires a
/// gradient. Those inputs and the output must be float64. An input may be undefined. Backward is
/// tried with contiguous, transposed, sliced and broadcast gradients of the output. Each input is
/// also tried row-major, channels-last, transposed and sliced, which must change no result.
///
/// Leaves are perturbed in place, so `function` may also reach them another way, as a model reaches
/// its parameters. Their values and gradients are put back afterwards. Every call of `function`
/// starts from the same random state, so it may use dropout.
[[nodiscard]] GradcheckResult gradcheck(
    const std::function<Tensor(const std::vector<Tensor>&)>& function,
    const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

namespace detail {

/// GoogleTest knows a matcher by the names of its members, so this needs none of its headers.
class GradcheckMatcherBase {
 public:
  using is_gtest_matcher = void;

  GradcheckMatcherBase(std::vector<Tensor> inputs, const GradcheckOptions& options);
  static void DescribeTo(std::ostream* stream);
  static void DescribeNegationTo(std::ostream* stream);

 protected:
  bool check(const std::function<Tensor(const std::vector<Tensor>&)>& function,
             std::ostream* explanation) const;

 private:
  std::vector<Tensor> inputs_;
  GradcheckOptions options_;
};

/// `kIndex` numbers the inputs, if their count is known to the compiler.
template <typename Indices>
class GradcheckMatcher;

template <std::size_t... kIndex>
class GradcheckMatcher<std::index_sequence<kIndex...>> : public GradcheckMatcherBase {
 public:
  using GradcheckMatcherBase::GradcheckMatcherBase;

  template <typename Function>
  bool MatchAndExplain(const Function& function, std::ostream* explanation) const {
    using Inputs = const std::vector<Tensor>&;
    if constexpr (std::is_invocable_v<const Function&, Inputs>) {
      return check(function, explanation);
    } else {
      static_assert(
          std::is_invocable_v<const Function&, decltype(std::declval<Inputs>()[kIndex])...>,
          "The function must take one tensor for each input, or one vector of tensors.");
      return check([&](Inputs in) { return function(in[kIndex]...); }, explanation);
    }
  }
};

}  // namespace detail

/// Returns a GoogleTest matcher for a function whose gradients pass `gradcheck` at these inputs:
///
///     EXPECT_THAT(swish, PassesGradcheck({randn({4, 3}), randn({3})}));
///
/// The function takes one `const Tensor&` for each input, or one vector of them. If no input
/// requires a gradient, every floating-point input is checked, as a float64 copy. Otherwise the
/// inputs that require one are checked, as they are.
template <std::size_t kCount>
auto PassesGradcheck(const Tensor (&inputs)[kCount], const GradcheckOptions& options = {}) {
  return detail::GradcheckMatcher<std::make_index_sequence<kCount>>(
      std::vector<Tensor>(inputs, inputs + kCount), options);
}

/// Returns a GoogleTest matcher for a function of one vector of tensors, whose gradients pass
/// `gradcheck` at these inputs. It suits a list such as a module's `parameters()`. If no input
/// requires a gradient, every floating-point input is checked, as a float64 copy.
inline auto PassesGradcheck(const std::vector<Tensor>& inputs,
                            const GradcheckOptions& options = {}) {
  return detail::GradcheckMatcher<std::index_sequence<>>(inputs, options);
}

}  // namespace linnet
