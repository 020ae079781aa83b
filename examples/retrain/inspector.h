#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

/// An 8-bit grey frame in the host's memory.
struct CameraFrame {
  const std::uint8_t* pixels;
  int height;
  int width;
  int row_stride;  ///< In bytes.
};

/// The interface of a shared library that sorts frames. Its host sees nothing of Linnet.
class __attribute__((visibility("default"))) Inspector {
 public:
  explicit Inspector(std::vector<std::string> classes);
  ~Inspector();

  /// Keeps a copy of the frame for the next `retrain`. Call both on one thread.
  void add_example(const CameraFrame& frame, int label);
  /// Trains a new network and puts it in service. Returns its held-out accuracy.
  double retrain();

  /// The frame's class. Any thread may call it, during `retrain` too.
  std::string predict(const CameraFrame& frame) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};
