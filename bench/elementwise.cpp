// Linnet's side of elementwise.py, which holds the same cases under the same names. Reads a name
// and a number of seconds from each line of input, and prints the case's median time in seconds.
// With --list, it prints the names.
#include <linnet/activation.h>
#include <linnet/loss.h>
#include <linnet/random.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <map>
#include <string>

namespace linnet {
namespace {

using Cases = std::map<std::string, std::function<Tensor()>>;

void add_elementwise(Cases& cases, const Tensor& x) {
  const Tensor y = randn(x.shape());
  const Tensor positive = rand(x.shape()) + 0.5;
  const Tensor row = randn({x.size(1)});
  const Tensor column = randn({x.size(0), 1});
  const Tensor narrow = reshape(x, {-1, 10});
  const Tensor short_row = randn({10});
  const Tensor mask = gt(y, 0);
  cases.insert({
      {"add", [=] { return x + y; }},
      {"sub", [=] { return x - y; }},
      {"mul", [=] { return x * y; }},
      {"div", [=] { return x / y; }},
      {"neg", [=] { return -x; }},
      {"add scalar", [=] { return x + 2; }},
      {"mul scalar", [=] { return x * 2; }},
      {"div scalar", [=] { return x / 3; }},
      {"add row", [=] { return x + row; }},
      {"mul column", [=] { return x * column; }},
      {"add row of 10", [=] { return narrow + short_row; }},
      {"add transposed", [=] { return x + transpose(y, 0, 1); }},
      {"pow 2", [=] { return pow(x, 2); }},
      {"pow 3", [=] { return pow(x, 3); }},
      {"pow -0.5", [=] { return pow(positive, -0.5); }},
      {"pow 1.7", [=] { return pow(positive, 1.7); }},
      {"pow tensor", [=] { return pow(positive, x); }},
      {"pow of scalar", [=] { return pow(2, x); }},
      {"exp", [=] { return exp(x); }},
      {"log", [=] { return log(positive); }},
      {"sqrt", [=] { return sqrt(positive); }},
      {"abs", [=] { return abs(x); }},
      {"clamp", [=] { return clamp(x, -1, 1); }},
      {"maximum", [=] { return maximum(x, y); }},
      {"minimum", [=] { return minimum(x, y); }},
      {"where", [=] { return where(mask, x, y); }},
      {"where scalar", [=] { return where(mask, x, 0); }},
      {"eq", [=] { return eq(x, y); }},
      {"lt", [=] { return lt(x, y); }},
      {"gt scalar", [=] { return gt(x, 0); }},
      {"relu", [=] { return relu(x); }},
      {"relu6", [=] { return relu6(x); }},
      {"hardsigmoid", [=] { return hardsigmoid(x); }},
      {"hardswish", [=] { return hardswish(x); }},
      {"leaky_relu", [=] { return leaky_relu(x); }},
      {"sigmoid", [=] { return sigmoid(x); }},
      {"tanh", [=] { return tanh(x); }},
      {"silu", [=] { return silu(x); }},
      {"gelu", [=] { return gelu(x); }},
      {"gelu tanh", [=] { return gelu(x, GeluApproximation::Tanh); }},
  });
}

/// No axis means all of them.
void add_reductions(Cases& cases, const std::string& suffix, const Tensor& x,
                    std::optional<int> axis) {
  const std::vector<int> axes = axis ? std::vector{*axis} : std::vector<int>();
  cases["sum " + suffix] = [=] { return sum(x, axes); };
  cases["mean " + suffix] = [=] { return mean(x, axes); };
  cases["var " + suffix] = [=] { return var(x, axes); };
  cases["max " + suffix] = [=] { return max(x, axes); };
  cases["argmax " + suffix] = [=] { return axis ? argmax(x, *axis) : argmax(x); };
  if (!axis) return;
  cases["softmax " + suffix] = [=] { return softmax(x, *axis); };
  cases["log_softmax " + suffix] = [=] { return log_softmax(x, *axis); };
}

/// With their backward, on a million logits.
void add_pixel_losses(Cases& cases, std::int64_t classes) {
  const Tensor logits = randn({4, classes, 500, 500 / classes}).set_requires_grad();
  const Tensor masks = randint(0, classes, {4, 500, 500 / classes});
  for (const bool dice : {false, true}) {
    cases[(dice ? "dice of " : "cross_entropy of ") + std::to_string(classes)] = [=] {
      logits.set_grad({});
      (dice ? dice_loss(logits, masks) : cross_entropy(logits, masks)).backward();
      return logits.grad();
    };
  }
}

double median_seconds(const std::function<Tensor()>& run, double budget) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (double spent = 0; spent < budget; spent += times.back()) {
    const Clock::time_point began = Clock::now();
    run();
    times.push_back(std::chrono::duration<double>(Clock::now() - began).count());
  }
  std::sort(times.begin(), times.end());
  return times.at(times.size() / 2);
}

}  // namespace
}  // namespace linnet

int main(int argc, char** argv) {
  using namespace linnet;
  const Tensor x = randn({1000, 1000});
  Cases cases;
  add_elementwise(cases, x);
  add_pixel_losses(cases, 2);
  add_pixel_losses(cases, 20);
  add_reductions(cases, "all", x, std::nullopt);
  add_reductions(cases, "first axis", x, 0);
  add_reductions(cases, "last axis", x, -1);
  add_reductions(cases, "last axis of 10", reshape(x, {-1, 10}), -1);
  if (argc == 2 && argv[1] == std::string_view("--list")) {
    for (const auto& [name, run] : cases) std::cout << std::quoted(name) << '\n';
    return 0;
  }
  std::string name;
  for (double budget = 0; std::cin >> std::quoted(name) >> budget;) {
    std::cout << median_seconds(cases.at(name), budget) << '\n' << std::flush;
  }
}
