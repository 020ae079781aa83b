// A training loop that runs on any number of processes. The marked lines are all that it takes.
// Usage: mpirun -n 4 data_parallel DATA_FOLDER
#include <linnet/linnet.h>

#include <cstdio>

using namespace linnet;

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: mpirun -n 4 data_parallel DATA_FOLDER\n", stderr);
    return 2;
  }
  const data::Splits dataset = data::open(argv[1]);
  nn::Sequential model(nn::Conv2d(dataset.train.preprocessing().channels, 32, 3, {.bias = false}),
                       nn::BatchNorm(32), nn::ReLU(), nn::GlobalAvgPool(),
                       nn::Linear(32, std::ssize(dataset.train.classes())));
  nn::AdamW optimizer(model.parameters(), {.lr = 0.01});

  distributed::DataParallel parallel(model, {.sync_batch_norm = true});                       // 1
  data::Loader loader = parallel.loader(dataset.train, {.batch_size = 64, .shuffle = true});  // 2

  for (int epoch = 1; epoch <= 3; ++epoch) {
    model.train();
    for (const auto& [images, labels] : loader) {
      optimizer.zero_grad();
      parallel.backward(cross_entropy(parallel.forward(images), labels));  // 3
      optimizer.step();
    }
    const Evaluation score = parallel.evaluate(dataset.validation);
    if (distributed::rank() == 0) {
      std::printf("epoch %d  loss %.3f  accuracy %.4f\n", epoch, score.loss, score.accuracy());
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
