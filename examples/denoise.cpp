// Trains a small encoder-decoder to denoise Fashion-MNIST, and writes denoised.png with a row each
// of noisy, denoised and clean images. Any data whose sides are multiples of 4 will do.
// Usage: denoise DATA_FOLDER [EPOCHS]
#include <linnet/linnet.h>

#include <cstdio>
#include <string>

using namespace linnet;

template <typename Convolution>
nn::Sequential block(Convolution convolution, std::int64_t channels) {
  return nn::Sequential(std::move(convolution), nn::BatchNorm(channels), nn::ReLU());
}

struct Denoiser : nn::Module {
  Tensor forward(const Tensor& noisy) override {
    const Tensor half = down1(noisy);
    const Tensor decoded = up1(down2(half));
    return sigmoid(up2(cat({decoded, half}, 1)));
  }

  nn::Module& down1 = child("down1", block(nn::Conv2d(1, 16, 4, {.stride = 2, .padding = 1}), 16));
  nn::Module& down2 = child("down2", block(nn::Conv2d(16, 32, 4, {.stride = 2, .padding = 1}), 32));
  nn::Module& up1 =
      child("up1", block(nn::ConvTranspose2d(32, 16, 4, {.stride = 2, .padding = 1}), 16));
  nn::Module& up2 = child("up2", nn::ConvTranspose2d(32, 1, 4, {.stride = 2, .padding = 1}));
};

Tensor add_noise(const Tensor& clean) { return clamp(clean + 0.3 * randn(clean.shape()), 0, 1); }

/// [N, 1, H, W] -> [1, H + 2, N * (W + 2)]: the first twelve side by side, each in a white frame.
Tensor row_of(const Tensor& images) {
  const Tensor framed = pad(slice(images, 0, 0, 12), {1, 1, 1, 1}, {.value = 1});
  return flatten(permute(framed, {1, 2, 0, 3}), 2);
}

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) {
    std::fputs("usage: denoise DATA_FOLDER [EPOCHS]\n", stderr);
    return 2;
  }
  const int epochs = argc == 3 ? std::stoi(argv[2]) : 2;
  manual_seed(0);

  // A mean of 0 and a deviation of 1 leave the pixels in [0, 1].
  const data::Splits dataset =
      data::open(argv[1], {.preprocessing = {.channels = 1, .mean = {0}, .deviation = {1}}});
  data::Loader loader(dataset.train, {.batch_size = 64, .shuffle = true});
  Denoiser model;
  nn::AdamW optimizer(model.parameters(), {.lr = 0.005});

  for (int epoch = 1; epoch <= epochs; ++epoch) {
    double total = 0;
    for (const auto& [clean, labels] : loader) {
      optimizer.zero_grad();
      const Tensor loss = mse_loss(model(add_noise(clean)), clean);
      loss.backward();
      optimizer.step();
      total += loss.item<double>();
    }
    std::printf("epoch %d  loss %.4f\n", epoch, total / static_cast<double>(loader.size()));
  }

  model.eval();
  const NoGrad no_grad;
  data::Loader held_out(dataset.validation, {.batch_size = 1000});
  const Tensor clean = held_out.begin()->images;
  const Tensor noisy = add_noise(clean);
  const Tensor denoised = model(noisy);
  std::printf("noisy error %.4f\ndenoised error %.4f\n", mse_loss(noisy, clean).item<double>(),
              mse_loss(denoised, clean).item<double>());
  const Tensor grid = cat({row_of(noisy), row_of(denoised), row_of(clean)}, 1);
  data::write_image("denoised.png", data::to_image(grid));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
