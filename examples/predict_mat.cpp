// Classifies an OpenCV image, linking only linnet::runtime: predict_mat MODEL
#include <linnet/inference_model.h>

#include <iostream>
#include <opencv2/core.hpp>

/// Of any 8- or 16-bit matrix: grey, BGR or BGRA, whole or a region of another.
linnet::data::Frame frame_of(const cv::Mat& image) {
  return {.pixels = image.data,
          .height = image.rows,
          .width = image.cols,
          .channels = image.channels(),
          .bits = static_cast<int>(8 * image.elemSize1()),
          .row_stride = static_cast<std::int64_t>(image.step[0]),
          .bgr = true,
          .last_channel = linnet::data::LastChannel::Alpha};
}

int main(int argc, char** argv) try {
  if (argc != 2) throw linnet::Error("usage: predict_mat MODEL");
  const auto model = linnet::InferenceModel::load(argv[1]);
  // In place of a camera's picture.
  const cv::Mat picture(480, 640, CV_8UC3, cv::Scalar(90, 90, 90));
  const linnet::TaskPrediction result = model.predict(frame_of(picture(cv::Rect(80, 0, 480, 480))));
  for (const std::int64_t label : result.labels) {
    std::cout << model.info().classes.at(label) << ' ' << result.probabilities[label] << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
