// Finds defects after seeing only good samples, as PatchCore does: an image is as suspect as its
// patch that is furthest from every good patch.
//
//   find_defects mobilenetv2_100 model.safetensors GOOD_FOLDER OUT_FOLDER NEW_FILE_OR_FOLDER...
//
// It prints a score for each new image, and draws a heat map of it.
#include <linnet/linnet.h>

#include <iostream>

using namespace linnet;

/// [rows, columns, channels]: the maps at strides 8 and 16, each patch averaged with its
/// neighbours.
Tensor patches_of(nn::Backbone& backbone, const data::Image& image) {
  const data::Preprocessing input = {.size = 256,
                                     .channels = 3,
                                     .resize = data::Resize::Squash,
                                     .mean = {0.485, 0.456, 0.406},
                                     .deviation = {0.229, 0.224, 0.225}};
  const std::vector<Tensor> maps = backbone.features(data::preprocess(image, input));
  std::vector<Tensor> chosen;
  for (std::size_t i = 0; i < maps.size(); ++i) {
    const std::int64_t stride = backbone.feature_info()[i].stride;
    if (stride < 8 || stride > 16) continue;
    const Tensor smooth = avg_pool2d(maps[i], 3, {.stride = 1, .padding = 1});
    chosen.push_back(upsample(smooth, {.size = 32, .mode = UpsampleMode::Bilinear}));
  }
  return permute(cat(chosen, 1)[0], {1, 2, 0});
}

/// [rows, columns]: each patch's distance to the nearest of the good images' patches.
Tensor distances(const Tensor& patches, const std::vector<Tensor>& good) {
  const Tensor own = flatten(patches, 0, 1);
  Tensor nearest;
  for (const Tensor& known : good) {  // One image at a time, which bounds the memory.
    const Tensor gaps = min(linear(own, -2 * known, sum(known * known, 1)), 1);
    nearest = nearest.defined() ? minimum(nearest, gaps) : gaps;
  }
  return reshape(sqrt(clamp(nearest + sum(own * own, 1), 0)), {patches.size(0), patches.size(1)});
}

/// The image, turning red from half of the largest distance upwards.
data::Image heat_map(const data::Image& image, const Tensor& distance) {
  const Tensor picture = data::preprocess(image, {.channels = 3})[0];
  const Tensor heat = clamp(2 * distance / max(distance) - 1, 0);
  const Tensor cover = 0.7 * upsample(unsqueeze(unsqueeze(heat, 0), 0),
                                      {.size = image.size(), .mode = UpsampleMode::Bilinear})[0];
  return data::to_image(picture * (1 - cover) + from_vector<float>({1, 0, 0}, {3, 1, 1}) * cover);
}

int main(int argc, char** argv) try {
  if (argc < 6) throw Error("usage: find_defects MODEL WEIGHTS GOOD_FOLDER OUT_FOLDER IMAGES...");
  const NoGrad no_grad;
  const auto backbone = nn::create_backbone(argv[1]);
  nn::load_pretrained(*backbone, nn::load_tensors(argv[2]));
  backbone->eval();

  std::vector<Tensor> good;
  for (const auto& path : data::find_images(argv[3])) {
    good.push_back(flatten(patches_of(*backbone, data::read_image(path)), 0, 1));
  }
  if (good.empty()) throw Error(std::string("there are no images in ") + argv[3]);

  const std::filesystem::path out = argv[4];
  std::filesystem::create_directories(out);
  for (int argument = 5, count = 0; argument < argc; ++argument) {
    for (const auto& path : data::find_images(argv[argument])) {
      const data::Image image = data::read_image(path);
      const Tensor distance = distances(patches_of(*backbone, image), good);
      const auto drawn = out / (std::to_string(++count) + "-" + path.stem().string() + ".jpg");
      data::write_image(drawn, heat_map(image, distance));
      std::cout << max(distance).item<double>() << '\t' << path.string() << '\t' << drawn.string()
                << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
