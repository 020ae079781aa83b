#pragma once

#include <iostream>

#include "tests/vision/train/fixtures.h"

/// Changes to a new folder that holds `photos`, with two classes of images, and `new.jpg`.
class WorkingFolder {
 public:
  WorkingFolder() {
    namespace data = linnet::data;
    std::filesystem::current_path(folder_.path());
    for (int index = 0; index < 20; ++index) {
      const int label = index % 2;
      const data::Image grey = data::resize(linnet::fixtures::shade(label, index), 32);
      data::Image colour = data::select_channels(grey, {0, 0, 0});
      colour.values()[0] = 255;  // An image with three equal channels would count as grey.
      linnet::fixtures::put_png(fmt::format("photos/{}/{}.png", label ? "dog" : "cat", index),
                                colour);
      if (index == 0) data::write_image("new.jpg", colour);
    }
    linnet::manual_seed(0);
  }
  ~WorkingFolder() {
    std::error_code ignored;
    std::filesystem::current_path(previous_, ignored);
  }

 private:
  std::filesystem::path previous_ = std::filesystem::current_path();
  linnet::fixtures::Scratch folder_;
};

/// The files and variables that an example in the docs may use without making them.
struct Placeholders : WorkingFolder {
  linnet::data::Splits splits = linnet::data::open("photos");
  linnet::data::Loader loader{splits.train, {.batch_size = 8}};
  linnet::data::Image image = linnet::data::read_image("new.jpg");
  linnet::Tensor images = linnet::randn({4, 3, 32, 32});
  linnet::Tensor labels = linnet::randint(0, 2, {4});
  linnet::nn::Sequential model{linnet::nn::Conv2d(3, 8, 3), linnet::nn::ReLU(),
                               linnet::nn::GlobalAvgPool(), linnet::nn::Linear(8, 2)};
  linnet::nn::SGD optimizer{model.parameters(), {.lr = 0.01}};
};

/// Collects what is written to `std::cout` while it lives.
class Output {
 public:
  Output() : previous_(std::cout.rdbuf(text_.rdbuf())) {}
  ~Output() { std::cout.rdbuf(previous_); }

  std::string text() const { return text_.str(); }

 private:
  std::ostringstream text_;
  std::streambuf* previous_;
};
