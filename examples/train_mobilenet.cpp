// Trains a small MobileNet, with the loop written out for you to edit.
// Usage: train_mobilenet DATA_FOLDER [EPOCHS]
#include <linnet/linnet.h>

#include <cstdio>
#include <string>

using namespace linnet;

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) {
    std::fputs("usage: train_mobilenet DATA_FOLDER [EPOCHS]\n", stderr);
    return 2;
  }
  const int epochs = argc == 3 ? std::stoi(argv[2]) : 3;
  manual_seed(0);

  const data::Splits dataset = data::open(argv[1]);
  const ModelInfo info{.architecture = "mobilenet_small",
                       .classes = dataset.train.classes(),
                       .preprocessing = dataset.train.preprocessing(),
                       .split = dataset.split};
  data::Loader loader(dataset.train,
                      {.batch_size = 128, .shuffle = true, .augment = dataset.augment});

  const std::shared_ptr<nn::Module> model = nn::create_model(
      info.architecture,
      {.classes = std::ssize(info.classes), .in_channels = info.preprocessing.channels});
  nn::AdamW optimizer(nn::weight_decay_groups(model->parameters()), {.weight_decay = 0.05});
  const std::int64_t steps = epochs * loader.size();
  const nn::CosineSchedule schedule{.lr = 0.01, .steps = steps, .warmup_steps = steps / 10};

  std::int64_t step = 0;
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    model->train();
    for (const auto& [images, labels] : loader) {
      optimizer.set_lr(schedule(step++));
      optimizer.zero_grad();
      cross_entropy(model->forward(images), labels, {.label_smoothing = 0.1}).backward();
      optimizer.step();
    }
    std::printf("epoch %d  accuracy %.4f\n", epoch,
                evaluate(*model, dataset.validation).accuracy());
  }

  // `linnet predict --weights mobilenet.safetensors IMAGE` takes it from here.
  Classifier(model, info).save("mobilenet.safetensors");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
