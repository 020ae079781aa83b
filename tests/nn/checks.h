#pragma once

#include <gmock/gmock.h>
#include <linnet/module.h>

#include <string>
#include <vector>

namespace linnet::nn {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

inline std::vector<double> values_of(const Tensor& tensor) { return tensor.to_vector<double>(); }

template <typename Body>
std::string error_of(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline TensorMap snapshot(TensorMap state) {
  for (auto& [name, tensor] : state) tensor = tensor.clone();
  return state;
}

inline void expect_same_state(const TensorMap& actual, const TensorMap& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, tensor] : expected) {
    EXPECT_EQ(actual.at(name).shape(), tensor.shape()) << name;
    EXPECT_EQ(actual.at(name).dtype(), tensor.dtype()) << name;
    EXPECT_EQ(values_of(actual.at(name)), values_of(tensor)) << name;
  }
}

}  // namespace linnet::nn
