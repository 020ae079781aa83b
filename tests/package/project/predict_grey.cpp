#include <linnet/inference_model.h>

#include <iostream>

int main(int /*argc*/, char** argv) {
  const std::vector<std::uint8_t> grey(64, 90);
  const auto model = linnet::InferenceModel::load(argv[1]);
  std::cout << model.predict(linnet::data::Frame{grey.data(), 8, 8}).probabilities.at(0);
}
