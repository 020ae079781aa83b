// Writes NAME.onnx, and NAME.safetensors with an input and Linnet's output, for check_onnx.py.
// Usage: export_cases OUT_FOLDER FASHION_MNIST_FOLDER
#include <cmath>
#include <cstdio>
#include <iostream>
#include <numeric>

#include "tests/deploy/cases.h"

// The examples' own networks. Their mains become ordinary functions, which need not return.
#pragma GCC diagnostic ignored "-Wreturn-type"
namespace sequences {
#include "examples/classify_sequences.cpp"
}
namespace denoise {
#include "examples/denoise.cpp"
}
namespace mine {
#include "examples/my_network.cpp"
}

using namespace linnet;

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  manual_seed(0);
  const auto write = [&](const std::string& name, const deploy::Graph& graph, const Tensor& input,
                         const Tensor& output, const deploy::OnnxOptions& options = {}) {
    deploy::export_onnx(folder / (name + ".onnx"), graph, options);
    nn::save_tensors(folder / (name + ".safetensors"), {{"input", input}, {"output", output}});
  };
  const auto write_module = [&](const std::string& name, nn::Module&& module, const Tensor& input) {
    module.eval();
    const NoGrad no_grad;
    write(name, deploy::capture(module, input), input, module(input));
  };

  for (const test::Case& each : test::op_cases()) {
    write_module(each.name, test::Lambda(each.function), each.batch(5));
  }
  for (const test::Case& each : test::layer_cases()) {
    if (each.sample != Shape{4, 7, 8}) continue;
    const std::int64_t channels = each.function(each.batch(1)).size(1);
    nn::Sequential module(nn::Conv2d(each.sample[0], each.sample[0], 1),
                          test::Lambda(each.function), nn::Conv2d(channels, 5, 1));
    const Tensor input = each.batch(20);
    const deploy::Graph int8 =
        deploy::quantize(deploy::capture(module, input), input, {.tolerance = 1}).graph;
    write("int8_" + each.name, int8, input, deploy::Session(int8)(input));
  }
  for (const std::string& name : nn::model_names()) {
    write_module(name, std::move(*test::settled_model(name, 96)), randn({2, 3, 96, 96}));
  }
  write_module("example_sequences", sequences::SequenceClassifier(), randint(0, 12, {5, 16}));
  write_module("example_denoise", denoise::Denoiser(), rand({5, 1, 28, 28}));
  write_module("example_first_script",
               nn::Sequential(nn::Linear(1, 32), nn::Tanh(), nn::Linear(32, 1)), randn({5, 1}));
  write_module("example_my_network",
               nn::Sequential(mine::block(1, 16, 1), mine::block(16, 32, 2), mine::block(32, 64, 2),
                              nn::GlobalAvgPool(), nn::Linear(64, 10)),
               randn({5, 1, 28, 28}));

  const data::Splits fashion = data::open(argv[2]);
  const auto first = [](const data::Dataset& dataset, std::int64_t count) {
    Shape indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    return dataset.subset(indices);
  };
  const data::Dataset held_out = first(fashion.validation, 1000);
  const Tensor images = data::Loader(held_out, {.batch_size = 1000}).begin()->images;
  std::vector<std::uint8_t> bytes;
  for (std::int64_t i = 0; i < held_out.size(); ++i) {
    const data::Image image = held_out.image(i);
    bytes.insert(bytes.end(), image.values().begin(), image.values().end());
  }
  for (const std::string& name : nn::model_names()) {
    Trainer trainer(first(fashion.train, 1000), held_out, {.model = name, .epochs = 1});
    trainer.run();
    const ModelInfo& info = trainer.classifier().info();
    const deploy::Graph graph = trainer.classifier().graph();
    const deploy::Graph int8 =
        deploy::quantize(graph, slice(images, 0, 0, 100), {.tolerance = HUGE_VAL}).graph;
    write("int8_" + name, int8, images, deploy::Session(int8)(images));
    if (name != "mobilenet_small") continue;
    write("phone_" + name, graph, from_vector(bytes, {held_out.size(), 28, 28, 1}),
          softmax(deploy::Session(graph)(images), 1), {1, true, info.classes, info.preprocessing});
  }
}
