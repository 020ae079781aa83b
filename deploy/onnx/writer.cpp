#include "deploy/onnx/writer.h"

#include "core/internal/check.h"

namespace linnet::deploy {

int onnx_type(DType dtype) {
  return dtype == DType::Int64   ? onnx::TensorProto::INT64
         : dtype == DType::UInt8 ? onnx::TensorProto::UINT8
         : dtype == DType::Bool  ? onnx::TensorProto::BOOL
                                 : onnx::TensorProto::FLOAT;
}

std::string OnnxWriter::cast(const std::string& value, DType dtype) {
  return op("Cast", {value}, {{"to", std::int64_t{onnx_type(dtype)}}});
}

std::string OnnxWriter::op(const std::string& type, const Names& inputs,
                           const Attributes& attributes) {
  std::string name = new_name(type);
  onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(type);
  node.set_name(name);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(name);
  for (const auto& [key, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(key);
    if (const auto* const values = std::get_if<Shape>(&value)) {
      attribute.set_type(onnx::AttributeProto::INTS);
      attribute.mutable_ints()->Add(values->begin(), values->end());
    } else if (const auto* const text = std::get_if<std::string>(&value)) {
      attribute.set_type(onnx::AttributeProto::STRING);
      attribute.set_s(*text);
    } else if (const auto* const real = std::get_if<float>(&value)) {
      attribute.set_type(onnx::AttributeProto::FLOAT);
      attribute.set_f(*real);
    } else {
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(std::get<std::int64_t>(value));
    }
  }
  return name;
}

template <typename T>
std::string OnnxWriter::constant(const std::vector<T>& values, const Shape& shape) {
  std::string name = new_name("constant");
  onnx::TensorProto& tensor = *graph_.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(std::is_same_v<T, float>          ? onnx::TensorProto::FLOAT
                       : std::is_same_v<T, std::int64_t> ? onnx::TensorProto::INT64
                       : std::is_same_v<T, std::int32_t> ? onnx::TensorProto::INT32
                       : std::is_same_v<T, std::int8_t>  ? onnx::TensorProto::INT8
                                                         : onnx::TensorProto::UINT8);
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  tensor.set_raw_data(values.data(), values.size() * sizeof(T));
  return name;
}

template std::string OnnxWriter::constant(const std::vector<float>&, const Shape&);
template std::string OnnxWriter::constant(const std::vector<std::int64_t>&, const Shape&);
template std::string OnnxWriter::constant(const std::vector<std::int32_t>&, const Shape&);
template std::string OnnxWriter::constant(const std::vector<std::int8_t>&, const Shape&);
template std::string OnnxWriter::constant(const std::vector<std::uint8_t>&, const Shape&);

void OnnxWriter::rename(const std::string& value, const std::string& name, bool has_other_readers) {
  if (has_other_readers || graph_.node_size() == 0 || graph_.node().rbegin()->output(0) != value) {
    op("Identity", {value});
  }
  graph_.mutable_node()->rbegin()->set_output(0, name);
}

std::string OnnxWriter::new_name(std::string_view kind) {
  // A constant's name is short, since an int8 model has many small ones.
  const int number = graph_.node_size() + graph_.initializer_size();
  if (kind == "constant" || kind.ends_with("uantizeLinear"))
    return fmt::format("{}{}", kind[0], number);
  return fmt::format("{}/{}_{}", layer_, kind, number);
}

}  // namespace linnet::deploy
