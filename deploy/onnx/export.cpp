// The model around the nodes: its input and output, the embedded preprocessing and the metadata.
#include <linnet/onnx.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "core/internal/atomic_file.h"
#include "core/internal/check.h"
#include "deploy/onnx/writer.h"

namespace linnet::deploy {
namespace {

constexpr int kOnnxIrVersion = 7;  // The IR version of the ONNX release that brought opset 14.

/// Declares the result of a node. `axes` gives the order of its axes, if that is another.
void declare(onnx::ValueInfoProto& value, const std::string& name, int type,
             const SizedNodes& graph, int node, std::int64_t batch_size, const Shape& axes = {}) {
  value.set_name(name);
  onnx::TypeProto::Tensor& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  const Shape& shape = graph.nodes[node].shape;
  for (std::size_t place = 0; place < shape.size(); ++place) {
    const std::size_t axis = axes.empty() ? place : axes[place];
    onnx::TensorShapeProto::Dimension& size = *tensor.mutable_shape()->add_dim();
    if (axis == 0 && batch_size > 0) {
      size.set_dim_value(batch_size * shape[0]);
    } else if (axis == 0) {
      size.set_dim_param(shape[0] == 1 ? "batch" : fmt::format("batch_times_{}", shape[0]));
    } else if (!graph.is_dynamic(node, axis)) {
      size.set_dim_value(shape[axis]);
    } else {
      const std::string side = shape.size() != 4 || axis == 1 ? fmt::format("axis_{}", axis)
                               : axis == 2                    ? "height"
                                                              : "width";
      size.set_dim_param(node == 0 ? side : fmt::format("{}_{}", name, side));
    }
  }
}

/// uint8 [N, H, W, C] -> normalised float [N, C, H, W]
std::string normalised(OnnxWriter& writer, const std::string& image, const OnnxOptions& options) {
  const Shape channels = {std::ssize(options.input_scale)};
  std::string x = writer.cast(image, DType::Float32);
  x = writer.op("Mul", {x, writer.constant(options.input_scale, channels)});
  x = writer.op("Add", {x, writer.constant(options.input_shift, channels)});
  return writer.op("Transpose", {x}, {{"perm", Shape{0, 3, 1, 2}}});
}

std::string rescaled(OnnxWriter& writer, const std::string& output, const OnnxOptions& options) {
  if (options.output_scale.empty()) return output;
  const auto row = [&](const std::vector<double>& values) {
    return writer.constant(std::vector<float>(values.begin(), values.end()), {std::ssize(values)});
  };
  const std::string scaled = writer.op("Mul", {output, row(options.output_scale)});
  return writer.op("Add", {scaled, row(options.output_shift)});
}

void declare(onnx::ValueInfoProto& value, const OnnxOutput& output) {
  value.set_name(output.name);
  onnx::TypeProto::Tensor& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(onnx_type(output.dtype));
  for (const std::int64_t size : output.shape) {
    onnx::TensorShapeProto::Dimension& axis = *tensor.mutable_shape()->add_dim();
    if (size >= 0) axis.set_dim_value(size);
  }
}

void write_graph_proto(onnx::GraphProto& proto, const Graph& graph, const OnnxOptions& options) {
  proto.set_name("linnet");
  OnnxWriter writer(proto);
  const Nodes& nodes = nodes_of(graph);
  const SizedNodes sized =
      options.dynamic_size ? with_dynamic_size(nodes) : SizedNodes{nodes, nodes};
  const std::vector<DType> dtypes = graph.input_dtypes();
  const std::vector<int> outputs = outputs_of(nodes);
  const bool has_values = options.output_kind == OutputKind::Values;
  const Shape scaled = {1, std::ssize(options.output_scale)};
  if (options.output_scale.size() != options.output_shift.size() ||
      (scaled[1] > 0 && graph.output_shapes() != std::vector<Shape>{scaled})) {
    fail("export_onnx: {} scales and {} shifts do not fit the output {}", scaled[1],
         options.output_shift.size(), fmt::join(graph.output_shapes(), " and "));
  }
  if (const DType dtype = nodes[outputs[0]].dtype;
      dtype != DType::Float32 && (scaled[1] > 0 || (options.embed_preprocessing && !has_values))) {
    fail("export_onnx: the output is {}, so it cannot be scaled or turned into probabilities",
         dtype);
  }
  OnnxWriter::Names inputs;
  if (options.embed_preprocessing) {
    const Shape& in = graph.input_shape();
    if (in.size() != 4 || in[1] != std::ssize(options.input_scale) ||
        in[1] != std::ssize(options.input_shift) || graph.output_shape().size() < 2 ||
        dtypes.size() > 1 || outputs.size() > 1) {
      fail(
          "export_onnx: embed_preprocessing needs a preprocessing, and a graph from "
          "images to logits, not from {} to {}",
          fmt::join(graph.input_shapes(), " and "), fmt::join(graph.output_shapes(), " and "));
    }
    declare(*proto.add_input(), "image", onnx::TensorProto::UINT8, sized, 0, options.batch_size,
            {0, 2, 3, 1});
    inputs = {normalised(writer, "image", options)};
  }
  for (int i = static_cast<int>(inputs.size()); i < std::ssize(dtypes); ++i) {
    inputs.push_back(dtypes.size() > 1 ? fmt::format("input_{}", i) : "input");
    declare(*proto.add_input(), inputs.back(), onnx_type(dtypes[i]), sized, i, options.batch_size);
  }
  OnnxWriter::Names values = write_nodes(writer, sized, inputs);
  values[0] = rescaled(writer, values[0], options);
  if (options.postprocess) {
    for (const OnnxOutput& output : write_postprocess(writer, sized, values, options.postprocess)) {
      writer.rename(output.value, output.name, true);
      declare(*proto.add_output(), output);
    }
    return;
  }
  if (options.embed_preprocessing && options.output_kind == OutputKind::Classes) {
    values[0] = writer.op("Softmax", values, {{"axis", std::int64_t{1}}});
  } else if (options.embed_preprocessing && options.output_kind == OutputKind::Tags) {
    values[0] = writer.op("Sigmoid", values);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = outputs.size() > 1             ? fmt::format("output_{}", i)
                             : has_values                   ? "values"
                             : options.embed_preprocessing  ? "probabilities"
                             : !options.input_scale.empty() ? "logits"
                                                            : "output";
    writer.rename(values[i], name, outputs.size() > 1);
    declare(*proto.add_output(), name, onnx_type(nodes[outputs[i]].dtype), sized, outputs[i],
            options.batch_size);
  }
}

}  // namespace

std::vector<std::string> export_onnx(const std::filesystem::path& path, const Graph& graph,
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
  std::map<std::string, std::string> metadata = options.metadata;
  if (!options.classes.empty()) {
    metadata["classes"] = nlohmann::json(options.classes)
                              .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  for (const auto& [key, text] : metadata) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(text);
  }

  if (model.ByteSizeLong() > std::numeric_limits<int>::max()) {
    fail("export_onnx: the model takes {} bytes, but an ONNX file holds 2 GiB",
         model.ByteSizeLong());
  }
  try {
    AtomicFile file(path);
    file.write(model.SerializeAsString());
    file.commit();
  } catch (const Error& error) {
    fail("export_onnx: {}: {}", path.string(), error.what());
  }
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto& output : model.graph().output()) names.push_back(output.name());
  return names;
}

}  // namespace linnet::deploy
