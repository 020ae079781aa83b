// Fits a small network to a curve: scripts/run examples/first_script.cpp
#include <linnet/linnet.h>

#include <cstdio>
#include <iostream>

using namespace linnet;

int main() {
  manual_seed(0);
  nn::Sequential model(nn::Linear(1, 32), nn::Tanh(), nn::Linear(32, 1));
  nn::AdamW optimizer(model.parameters(), {.lr = 0.01});

  for (int step = 1; step <= 500; ++step) {
    const Tensor x = 4 * rand({64, 1}) - 2;
    const Tensor loss = mse_loss(model(x), exp(-x * x));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (step % 100 == 0) std::printf("step %d  loss %.4f\n", step, loss.item<double>());
  }

  const NoGrad no_grad;
  std::cout << model(from_vector<float>({-1, 0, 1}, {3, 1})) << '\n';
  nn::save_tensors("curve.safetensors", model.state());
}
