#pragma once

#include <linnet/trainer.h>

#include <cstdint>
#include <string>
#include <vector>

// One function for each command. Each returns the exit status, or throws.
namespace linnet::cli {

struct TrainArguments {
  std::string data;
  TrainOptions options;
};

/// The model that `eval` and `predict` run.
struct ModelArguments {
  std::string weights;
  std::string model;
  std::string labels;
};

struct BenchArguments {
  std::string model = "mobilenet_small";
  Size2d image_size = 224;
  std::int64_t batch_size = 32;
  int steps = 10;
  bool inference = false;
  bool profile = false;
  bool no_fusion = false;
};

int run_train(TrainArguments arguments, bool json);
int run_eval(const ModelArguments& model, const std::string& folder, bool json);
int run_predict(const ModelArguments& model, const std::vector<std::string>& inputs, int top,
                bool json);
int run_bench(const BenchArguments& arguments, bool json);

}  // namespace linnet::cli
