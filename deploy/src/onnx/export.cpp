// The model around the nodes: its input and output, the embedded preprocessing and the metadata.
#include <linnet/onnx.h>

#include <limits>

#include "core/src/check.h"
#include "data/src/input.h"
#include "deploy/src/onnx/writer.h"
#include "deploy/src/preprocessing_json.h"
#include "nn/src/atomic_file.h"

namespace linnet::deploy {
namespace {

constexpr int kOnnxIrVersion = 7;  // That of the release which brought opset 14.

/// `shape` is for one sample.
void declare(onnx::ValueInfoProto& value, const std::string& name, int type, const Shape& shape,
             std::int64_t batch_size) {
  value.set_name(name);
  onnx::TypeProto::Tensor& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  onnx::TensorShapeProto::Dimension& batch = *tensor.mutable_shape()->add_dim();
  if (batch_size > 0) {
    batch.set_dim_value(batch_size * shape[0]);
  } else {
    batch.set_dim_param(shape[0] == 1 ? "batch" : fmt::format("batch_times_{}", shape[0]));
  }
  for (auto size = shape.begin() + 1; size != shape.end(); ++size) {
    tensor.mutable_shape()->add_dim()->set_dim_value(*size);
  }
}

/// uint8 [N, H, W, C] -> normalised float [N, C, H, W]
std::string normalised(OnnxWriter& writer, const std::string& image,
                       const data::Preprocessing& preprocessing, std::int64_t channels) {
  const data::Normalisation by("export_onnx", preprocessing, static_cast<int>(channels));
  std::vector<float> scale(by.scale.begin(), by.scale.begin() + channels);
  for (float& value : scale) value *= 1.F / 255;
  const std::vector<float> shift(by.shift.begin(), by.shift.begin() + channels);
  std::string x = writer.op("Cast", {image}, {{"to", std::int64_t{onnx::TensorProto::FLOAT}}});
  x = writer.op("Mul", {x, writer.constant(scale, {channels})});
  x = writer.op("Add", {x, writer.constant(shift, {channels})});
  return writer.op("Transpose", {x}, {{"perm", Shape{0, 3, 1, 2}}});
}

void write_graph_proto(onnx::GraphProto& proto, const Graph& graph, const OnnxOptions& options) {
  proto.set_name("linnet");
  OnnxWriter writer(proto);
  const Shape& in = graph.input_shape();
  std::string output = options.preprocessing ? "logits" : "output";
  if (options.embed_preprocessing) {
    if (!options.preprocessing || in.size() != 4 || (in[1] != 1 && in[1] != 3) ||
        graph.output_shape().size() != 2) {
      fail(
          "export_onnx: embed_preprocessing needs a preprocessing, and a graph from grey or colour "
          "images to logits, not from {} to {}",
          in, graph.output_shape());
    }
    declare(*proto.add_input(), "image", onnx::TensorProto::UINT8, {1, in[2], in[3], in[1]},
            options.batch_size);
    const std::string input = normalised(writer, "image", *options.preprocessing, in[1]);
    writer.op("Softmax", {write_nodes(writer, nodes_of(graph), input)});
    output = "probabilities";
  } else {
    const bool tokens = graph.input_dtype() == DType::Int64;
    declare(*proto.add_input(), "input",
            tokens ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT, in, options.batch_size);
    if (write_nodes(writer, nodes_of(graph), "input") == "input") writer.op("Identity", {"input"});
  }
  writer.rename_last(output);
  declare(*proto.add_output(), output, onnx::TensorProto::FLOAT, graph.output_shape(),
          options.batch_size);
}

}  // namespace

void export_onnx(const std::filesystem::path& path, const Graph& graph,
                 const OnnxOptions& options) {
  if (options.batch_size < 0 || options.batch_size > 1 << 24) {
    fail("export_onnx: batch_size is {}, but must be from 0 to 2^24", options.batch_size);
  }
  onnx::ModelProto model;
  model.set_ir_version(kOnnxIrVersion);
  model.add_opset_import()->set_version(kOnnxOpset);
  model.set_producer_name("linnet");
  model.set_producer_version(LINNET_VERSION);
  write_graph_proto(*model.mutable_graph(), graph, options);
  const auto note = [&](const char* key, const nlohmann::json& value) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  };
  if (!options.classes.empty()) note("classes", options.classes);
  if (options.preprocessing) note("preprocessing", *options.preprocessing);

  if (model.ByteSizeLong() > std::numeric_limits<int>::max()) {
    fail("export_onnx: the model takes {} bytes, but an ONNX file holds 2 GiB",
         model.ByteSizeLong());
  }
  try {
    nn::AtomicFile file(path);
    file.write(model.SerializeAsString());
    file.commit();
  } catch (const Error& error) {
    fail("export_onnx: {}: {}", path.string(), error.what());
  }
}

}  // namespace linnet::deploy
