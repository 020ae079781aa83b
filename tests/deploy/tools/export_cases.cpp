// Writes NAME.onnx, and NAME.safetensors with an input and Linnet's output, for check_onnx.py.
// Usage: export_cases OUT_FOLDER FASHION_MNIST_FOLDER
#include <cmath>
#include <cstdio>
#include <iostream>
#include <numeric>

#include "tests/deploy/cases.h"
#include "tests/vision/train/task_fixtures.h"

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
}  // namespace mine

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
  const auto write_int8 = [&](const std::string& name, const deploy::Graph& graph,
                              const Tensor& input) {
    write("int8_" + name, graph, input, deploy::Session(graph)(input));
  };

  for (const test::Case& each : test::op_cases()) {
    write_module(each.name, test::Lambda(each.function), each.batch(5));
    // What is not refused has to be right at another size.
    if (each.sample.size() != 3) continue;
    const std::string name = "dynamic_" + each.name;
    try {
      deploy::export_onnx(folder / (name + ".onnx"), capture(each), {.dynamic_size = true});
    } catch (const Error&) {
      continue;
    }
    const Tensor other = randn({2, each.sample[0], 10, 13});
    nn::save_tensors(folder / (name + ".safetensors"),
                     {{"input", other}, {"output", each.function(other)}});
  }
  write_module("users_op", test::Lambda(test::cube), randn({5, 3}));

  test::TwoWayNet two_way;
  deploy::export_onnx(folder / "dynamic_two_way.onnx", two_way.capture(), {.dynamic_size = true});
  const std::vector<Tensor> inputs = {randn({2, 3, 13, 7}), randn({2, 6})};
  nn::TensorMap values = {{"input_0", inputs[0]}, {"input_1", inputs[1]}};
  for (const Tensor& output : two_way.both(inputs))
    values.emplace("output_" + std::to_string(values.size() - 2), output);
  nn::save_tensors(folder / "dynamic_two_way.safetensors", values);

  test::DecidingNet deciding;
  write_module("indices", test::DecidingNet(), randn({5, 3, 6, 7}));
  deploy::export_onnx(folder / "dynamic_decisions.onnx", deciding.capture(zeros({1, 3, 6, 7})),
                      {.dynamic_size = true});
  values = {{"input", inputs[0]}};
  for (const Tensor& output : deciding.all_outputs(inputs))
    values.emplace("output_" + std::to_string(values.size() - 1), output);
  nn::save_tensors(folder / "dynamic_decisions.safetensors", values);

  for (const test::Case& each : test::layer_cases()) {
    if (each.sample != Shape{4, 7, 8}) continue;
    const std::int64_t channels = each.function(each.batch(1)).size(1);
    nn::Sequential module(nn::Conv2d(each.sample[0], each.sample[0], 1),
                          test::Lambda(each.function), nn::Conv2d(channels, 5, 1));
    const Tensor input = each.batch(20);
    const deploy::Graph int8 =
        deploy::quantize(deploy::capture(module, input), input, {.tolerance = 1}).graph;
    write_int8(each.name, int8, input);
    write_int8("full_range_" + each.name, test::with_int8_weights(int8, test::full_range), input);
  }
  const deploy::Graph stored = deploy::load_graph(LINNET_STORED_FILES "/int8-v1.safetensors");
  Shape batch = stored.input_shape();
  batch[0] = 20;
  write_int8("v1", stored, 2 * randn(batch));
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

  for (const auto kind :
       {data::TargetKind::Tags, data::TargetKind::Values, data::TargetKind::Mask}) {
    Trainer trainer(fixtures::squares(kind), {.model = "mobilenet_tiny", .epochs = 2});
    trainer.run();
    const Predictor model = trainer.predictor();
    const data::Image image = fixtures::square_image(99);
    const TaskPrediction result = model.predict(image);
    const std::string stem = "task_" + model.info().task;
    export_predictor(folder / (stem + ".onnx"), model, {.embed_preprocessing = true});
    const auto pixels = [](const data::Image& of) {
      return std::vector(of.values().begin(), of.values().end());
    };
    nn::save_tensors(
        folder / (stem + ".safetensors"),
        {{"input", from_vector(pixels(image), {1, 16, 16, 1})},
         {"output", kind == data::TargetKind::Mask
                        ? from_vector(pixels(result.mask), {16, 16})
                        : from_vector(kind == data::TargetKind::Tags ? result.probabilities
                                                                     : result.values)}});
  }

  TrainOptions unscaled = fixtures::squares_run(data::TargetKind::Boxes);
  unscaled.preprocessing.size = 16;
  Trainer detector(fixtures::squares(data::TargetKind::Boxes), unscaled);
  detector.run();
  const PredictOptions faint = {.threshold = 0.02};
  export_predictor(
      folder / "task_detect.onnx", detector.predictor(),
      {.embed_preprocessing = true, .postprocess = onnx_nms(detector.predictor(), faint)});
  std::vector<std::uint8_t> squares;
  std::vector<double> found;
  for (int i = 0; i < 8; ++i) {
    const data::Image image = fixtures::square_image(100 + i);
    squares.insert(squares.end(), image.values().begin(), image.values().end());
    for (const data::BoundingBox& box : detector.predictor().predict(image, faint).boxes) {
      found.insert(found.end(),
                   {static_cast<double>(i), box.score, box.left, box.top, box.right, box.bottom});
    }
  }
  nn::save_tensors(folder / "task_detect.safetensors",
                   {{"input", from_vector(squares, {8, 16, 16, 1})},
                    {"output", from_vector(found, {std::ssize(found) / 6, 6})}});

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
  // These have float ops or curves between their layers.
  for (const char* name : {"efficientnet_b0", "convnext_atto", "dinov2_small"}) {
    const Tensor input = randn({16, 3, 56, 56});
    const deploy::Graph graph = deploy::capture(*test::settled_model(name, 56), input);
    const deploy::Graph int8 = deploy::quantize(graph, input, {.tolerance = HUGE_VAL}).graph;
    const std::string stem = std::string("mixed_") + name;
    deploy::export_onnx(folder / (stem + ".onnx"), int8);
    nn::save_tensors(folder / (stem + ".safetensors"), {{"input", input},
                                                        {"output", deploy::Session(int8)(input)},
                                                        {"float", deploy::Session(graph)(input)}});
  }
  for (const std::string name :
       {"mobilenet_small", "mobilenetv1_100", "mobilenetv2_100", "mobilenetv3_small_100",
        "mobilenetv3_large_100", "mobilenetv4_conv_small", "resnet18", "resnet50"}) {
    Trainer trainer(first(fashion.train, 1000), held_out, {.model = name, .epochs = 1});
    trainer.run();
    const deploy::Graph graph = trainer.classifier().graph();
    const deploy::Graph int8 =
        deploy::quantize(graph, slice(images, 0, 0, 100), {.tolerance = HUGE_VAL}).graph;
    write_int8(name, int8, images);
    if (name != "mobilenet_small") continue;
    export_onnx(folder / ("phone_" + name + ".onnx"), trainer.classifier(), {1, true});
    const double temperature = trainer.predictor().info().confidence.temperature;
    nn::save_tensors(folder / ("phone_" + name + ".safetensors"),
                     {{"input", from_vector(bytes, {held_out.size(), 28, 28, 1})},
                      {"output", softmax(deploy::Session(graph)(images) / temperature, 1)}});
  }
}
