// Edit the network, then: scripts/run examples/my_network.cpp DATA_FOLDER
#include <linnet/linnet.h>

#include <iostream>

using namespace linnet;

nn::Sequential block(std::int64_t in, std::int64_t out, int stride) {
  return nn::Sequential(nn::Conv2d(in, out, 3, {.stride = stride, .padding = 1, .bias = false}),
                        nn::BatchNorm(out), nn::ReLU());
}

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: my_network DATA_FOLDER");
  const data::Splits dataset = data::open(argv[1]);
  const data::Preprocessing& input = dataset.train.preprocessing();

  const auto network = std::make_shared<nn::Sequential>(
      block(input.channels, 16, 1), block(16, 32, 2), block(32, 64, 2), nn::GlobalAvgPool(),
      nn::Linear(64, std::ssize(dataset.train.classes())));
  std::cout << nn::summary(*network, {1, input.channels, input.size.height, input.size.width});

  const auto report = [](const EpochReport& epoch) {
    std::cout << "epoch " << epoch.epoch << "  accuracy " << epoch.accuracy << std::endl;
  };
  Trainer trainer(dataset, {.network = network, .epochs = 3, .on_epoch = report});
  trainer.run();
  // `linnet predict`, `eval`, `quantize` and `export` take this file.
  trainer.classifier().captured().save("my_network.safetensors");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
