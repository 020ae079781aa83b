#pragma once

#include <linnet/tensor.h>

#include <functional>
#include <string>
#include <vector>

namespace linnet {

/// An element passes if |backward - numerical| <= atol + rtol * |numerical|.
struct GradcheckOptions {
  double eps = 1e-6;  ///< The step of the central differences.
  double atol = 1e-6;
  double rtol = 1e-5;
};

struct GradcheckResult {
  bool ok = true;
  std::string message = {};  ///< Names the first input and element that fail, and both values.
};

/// Compares backward with finite differences, at every element of each input that requires a
/// gradient. Those inputs and the output must be float64. An input may be none. Backward is
/// tried with contiguous, transposed, sliced and broadcast gradients of the output. Each input is
/// also tried row-major, channels-last, transposed and sliced, which must change no result.
///
/// Leaves are moved in place, so `function` may also reach them another way, as a model reaches
/// its parameters. Their values and gradients are put back afterwards. Every call of `function`
/// starts from the same random state, so it may use dropout.
[[nodiscard]] GradcheckResult gradcheck(
    const std::function<Tensor(const std::vector<Tensor>&)>& function,
    const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

}  // namespace linnet
