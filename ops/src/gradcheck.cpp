#include <linnet/autograd.h>
#include <linnet/gradcheck.h>
#include <linnet/random.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"

// Rather than the whole Jacobian, this checks the gradients of two sums of the outputs. The plain
// sum gives values that a person can verify. The randomly weighted one catches what the plain sum
// hides, such as a gradient sent to the wrong element. Backward is also handed their weights in
// the other layouts that a gradient can have, which catches one that ignores strides.
namespace linnet {
namespace {

using CheckedFunction = std::function<Tensor(const std::vector<Tensor>&)>;

bool is_checked(const Tensor& input) { return input.defined() && input.requires_grad(); }

/// Whether each element can move without moving another.
bool has_own_elements(const Tensor& input) {
  for (int axis = 0; axis < input.dim(); ++axis) {
    const std::int64_t stride = std::abs(input.strides()[axis]);
    std::int64_t reach = 0;  // How far the axes inside this one reach in memory.
    for (int inner = 0; inner < input.dim(); ++inner) {
      const std::int64_t step = std::abs(input.strides()[inner]);
      if (inner != axis && step <= stride) reach += step * (input.size(inner) - 1);
    }
    if (input.size(axis) > 1 && stride <= reach) return false;
  }
  return true;
}

Shape index_of_element(std::int64_t element, const Shape& shape) {
  Shape index(shape.size());
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    index[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return index;
}

/// A copy of the values with the first axis innermost, `step` elements apart. Between them is NaN,
/// or 0 for whole numbers.
Tensor column_major(const Tensor& values, std::int64_t step) {
  Shape strides;
  for (const std::int64_t size : values.shape()) {
    strides.push_back(std::exchange(step, step * std::max<std::int64_t>(size, 1)));
  }
  const double gap = is_floating(values.dtype()) ? std::numeric_limits<double>::quiet_NaN() : 0;
  return strided_view(full({step}, gap, values.dtype()), values.shape(), strides).copy_(values);
}

/// Copies of an input in the layouts that other ops may hand it over in, by name.
std::vector<std::pair<std::string_view, Tensor>> other_layouts(const Tensor& input) {
  if (!input.defined() || input.numel() < 2) return {};
  const Tensor values = input.detach();
  std::vector<std::pair<std::string_view, Tensor>> copies = {
      {"row-major", values.contiguous()},
      {"channels-last, as a convolution's output is",
       values.dim() == 4 ? values.contiguous(Layout::ChannelsLast) : values},
      {"transposed", column_major(values, 1)},
      {"sliced", column_major(values, 2)}};
  std::erase_if(copies, [&](const auto& copy) {
    return same_strides(values.shape(), values.strides(), copy.second.strides());
  });
  return copies;
}

/// Exchanges the memory of two tensors of one shape and dtype, for all their handles.
void swap_memory(const Tensor& first, const Tensor& second) {
  detail::TensorImpl& a = impl_of(first);
  detail::TensorImpl& b = impl_of(second);
  std::swap(a.storage, b.storage);
  std::swap(a.strides, b.strides);
  std::swap(a.offset, b.offset);
}

/// Ones that share one element, as the gradient of `sum` does. NaN follows that element, so a
/// backward that reads on fails the check without leaving its memory.
Tensor broadcast_ones(const Tensor& like) {
  const Tensor memory =
      full({like.numel() + 1}, std::numeric_limits<double>::quiet_NaN(), DType::Float64);
  *write_pointer<double>(memory) = 1;
  return strided_view(memory, like.shape(), Shape(like.dim(), 0));
}

/// Runs `undo` when the scope ends, however it ends.
template <typename Undo>
class OnExit {
 public:
  explicit OnExit(Undo undo) : undo_(std::move(undo)) {}
  ~OnExit() { undo_(); }
  OnExit(const OnExit&) = delete;
  OnExit& operator=(const OnExit&) = delete;

 private:
  Undo undo_;
};

/// The function at its inputs, of which the checked ones are leaves.
class Probe {
 public:
  Probe(CheckedFunction function, std::vector<Tensor> inputs)
      : function_(std::move(function)), inputs_(std::move(inputs)) {
    for (Tensor& input : inputs_) {
      if (is_checked(input) && !(input.is_leaf() && has_own_elements(input))) {
        input = input.detach().clone().set_requires_grad();
      }
    }
  }

  Tensor evaluate() const {
    const OnExit rewind([state = random_state()] { set_random_state(state); });
    Tensor output = function_(inputs_);
    check_defined("gradcheck", "the function's output", output);
    check_optional("gradcheck", "the function's output", output, output.shape(), DType::Float64);
    return output;
  }

  /// For each input, the gradient of the weighted sum of the outputs, by backward.
  std::vector<std::vector<double>> gradients(const Tensor& weights) const {
    std::vector<std::pair<Tensor, Tensor>> earlier;
    for (const Tensor& input : inputs_) {
      if (is_checked(input)) earlier.emplace_back(input, input.grad());
    }
    const OnExit restore([&] {
      for (const auto& [input, grad] : earlier) input.set_grad(grad);
    });
    for (const auto& [input, grad] : earlier) input.set_grad({});

    const Tensor output = evaluate();
    if (output.requires_grad()) output.backward(weights);
    std::vector<std::vector<double>> result(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!is_checked(inputs_[i])) continue;
      const Tensor grad = inputs_[i].grad();
      result[i] =
          grad.defined() ? grad.to_vector<double>() : std::vector<double>(inputs_[i].numel());
    }
    return result;
  }

  /// The derivative of each output by one element, by central differences.
  std::vector<double> slopes(std::size_t input, const Shape& index, double eps) const {
    const NoGrad no_grad;
    const Tensor& tensor = inputs_[input];
    std::int64_t offset = 0;
    for (int axis = 0; axis < tensor.dim(); ++axis) offset += index[axis] * tensor.strides()[axis];
    const double value = tensor.data<double>()[offset];
    const OnExit restore([&] { write_pointer<double>(tensor)[offset] = value; });
    const auto outputs_at = [&](double moved) {
      write_pointer<double>(tensor)[offset] = moved;
      return evaluate().to_vector<double>();
    };
    std::vector<double> above = outputs_at(value + eps);
    const std::vector<double> below = outputs_at(value - eps);
    for (std::size_t i = 0; i < above.size(); ++i) above[i] = (above[i] - below.at(i)) / (2 * eps);
    return above;
  }

  /// The outputs, and then the gradients of their weighted sum.
  std::vector<std::vector<double>> results(const Tensor& weights) const {
    std::vector<std::vector<double>> all = gradients(weights.clone());
    all.insert(all.begin(), evaluate().to_vector<double>());
    return all;
  }

  const std::vector<Tensor>& inputs() const { return inputs_; }

 private:
  CheckedFunction function_;
  std::vector<Tensor> inputs_;
};

/// Moves each input in turn to other layouts, where the outputs and gradients must stay as they
/// are.
GradcheckResult check_input_layouts(const Probe& probe, const Tensor& weights,
                                    const GradcheckOptions& options) {
  const auto agree = [&](const std::vector<double>& first, const std::vector<double>& second) {
    return std::ranges::equal(first, second, [&](double a, double b) {
      return std::abs(a - b) <= options.atol + options.rtol * std::abs(b);
    });
  };
  const std::vector<std::vector<double>> expected = probe.results(weights);
  for (std::size_t i = 0; i < probe.inputs().size(); ++i) {
    const Tensor& input = probe.inputs()[i];
    for (const auto& layout : other_layouts(input)) {
      swap_memory(input, layout.second);
      const OnExit restore([&] { swap_memory(input, layout.second); });
      std::vector<std::vector<double>> results;
      try {
        results = probe.results(weights);
      } catch (const std::exception&) {
        continue;  // An op that refuses a layout gives no wrong values.
      }
      if (std::ranges::equal(results, expected, agree)) continue;
      return {false,
              fmt::format("gradcheck: the {} when input {} is {}; follow its strides, or "
                          "call contiguous() on it",
                          agree(results[0], expected[0]) ? "gradients change" : "output changes", i,
                          layout.first)};
    }
  }
  return {};
}

void check_gradcheck(const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  if (!grad_enabled()) fail("gradcheck: backward cannot run under NoGrad");
  if (!(options.eps > 0 && options.atol >= 0 && options.rtol >= 0)) {
    fail("gradcheck: eps {} must be positive, and atol {} and rtol {} not negative", options.eps,
         options.atol, options.rtol);
  }
  if (std::none_of(inputs.begin(), inputs.end(), is_checked)) {
    fail("gradcheck: none of the {} inputs requires a gradient", inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_checked(inputs[i]) && inputs[i].dtype() != DType::Float64) {
      fail("gradcheck: input {} is {}, but finite differences need float64", i, inputs[i].dtype());
    }
  }
}

}  // namespace

GradcheckResult gradcheck(const CheckedFunction& function, const std::vector<Tensor>& inputs,
                          const GradcheckOptions& options) {
  check_gradcheck(inputs, options);
  const Probe probe(function, inputs);

  const Shape shape = probe.evaluate().shape();
  const std::vector<double> plain(element_count(shape), 1);
  std::vector<double> random = plain;
  Generator generator(0);
  for (double& weight : random)
    weight = generator.uniform(0.5, 1.5) * (generator.below(2) == 0 ? 1 : -1);
  const Tensor weights = from_vector(random, shape);
  constexpr std::string_view kPlain = "the sum";
  constexpr std::string_view kRandom = "a randomly weighted sum";
  const struct {
    std::string_view name;
    const std::vector<double>& weights;
    std::vector<std::vector<double>> gradients;
    std::string_view layout = {};
  } sums[] = {{kPlain, plain, probe.gradients(from_vector(plain, shape))},
              {kRandom, random, probe.gradients(weights.clone())},
              {kRandom, random, probe.gradients(column_major(weights, 1)), "transposed"},
              {kRandom, random, probe.gradients(column_major(weights, 2)), "sliced"},
              {kPlain, plain, probe.gradients(broadcast_ones(weights)), "broadcast"}};

  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (!is_checked(inputs[input])) continue;
    for (std::int64_t element = 0; element < inputs[input].numel(); ++element) {
      const Shape index = index_of_element(element, inputs[input].shape());
      const std::vector<double> slopes = probe.slopes(input, index, options.eps);
      for (const auto& total : sums) {
        double numerical = 0;
        for (std::size_t i = 0; i < plain.size(); ++i) numerical += total.weights[i] * slopes.at(i);
        const double backward = total.gradients[input][element];
        if (std::isfinite(numerical) &&
            std::abs(backward - numerical) <= options.atol + options.rtol * std::abs(numerical)) {
          continue;
        }
        std::string message = fmt::format(
            "gradcheck: input {}, element {}: backward gives {:.7g}, but finite differences give "
            "{:.7g}, for {} of the outputs",
            input, index, backward, numerical, total.name);
        if (!total.layout.empty()) {
          message += fmt::format(
              ", when the output's gradient is {}; follow its strides, or call contiguous() on it",
              total.layout);
        }
        return {false, message};
      }
    }
  }
  return check_input_layouts(probe, weights, options);
}

detail::GradcheckMatcherBase::GradcheckMatcherBase(std::vector<Tensor> inputs,
                                                   const GradcheckOptions& options)
    : inputs_(std::move(inputs)), options_(options) {
  if (std::ranges::any_of(inputs_, is_checked)) return;
  for (Tensor& input : inputs_) {
    if (!input.defined() || !is_floating(input.dtype())) continue;
    input = empty_like(input, DType::Float64).copy_(input).set_requires_grad();
  }
}

void detail::GradcheckMatcherBase::DescribeTo(std::ostream* stream) {
  *stream << "has gradients that agree with finite differences";
}

void detail::GradcheckMatcherBase::DescribeNegationTo(std::ostream* stream) {
  *stream << "has a gradient that disagrees with finite differences";
}

bool detail::GradcheckMatcherBase::check(const CheckedFunction& function,
                                         std::ostream* explanation) const {
  const GradcheckResult result = gradcheck(function, inputs_, options_);
  // GoogleTest has just printed the function's bytes, which tell a reader nothing.
  if (!result.ok && explanation != nullptr) *explanation << "which fails:\n" << result.message;
  return result.ok;
}

}  // namespace linnet
