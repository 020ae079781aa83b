// Trains a small convolutional network: scripts/run examples/training_loop.cpp DATA_FOLDER
#include <linnet/linnet.h>

#include <iostream>

using namespace linnet;

nn::Sequential block(std::int64_t in, std::int64_t out) {
  return nn::Sequential(nn::Conv2d(in, out, 3, {.stride = 2, .padding = 1, .bias = false}),
                        nn::BatchNorm(out), nn::ReLU());
}

int main(int argc, char** argv) {
  const data::Splits dataset = data::open(argc > 1 ? argv[1] : "photos");
  data::Loader loader(dataset.train, {.batch_size = 64, .shuffle = true});

  nn::Sequential model(block(dataset.train.preprocessing().channels, 32), block(32, 64),
                       block(64, 128), nn::GlobalAvgPool(),
                       nn::Linear(128, std::ssize(dataset.train.classes())));
  nn::AdamW optimizer(model.parameters(), {.lr = 0.003});

  for (int epoch = 1; epoch <= 3; ++epoch) {
    model.train();
    for (const auto& [images, labels] : loader) {
      const Tensor loss = cross_entropy(model(images), labels);
      optimizer.zero_grad();
      loss.backward();
      optimizer.step();
    }
    std::cout << "accuracy " << evaluate(model, dataset.validation).accuracy() << std::endl;
  }
  nn::save_tensors("model.safetensors", model.state());
}
