#include "deploy/internal/stored_graph.h"
#include "nn/internal/metadata_keys.h"

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/internal/check.h"
#include "deploy/src/validate.h"

namespace linnet::deploy {
namespace {

using Json = nlohmann::json;

constexpr int kGraphVersion = 2;
constexpr int kMaxGraphDepth = 8;  // Copying a JSON value recurses.

// JSON has no infinity or NaN, so those are strings.
Json describe(double real) {
  return std::isfinite(real) ? Json(real) : Json(fmt::format("{}", real));
}
Json describe(const Shape& list) { return list; }

double parse_real(const Json& json) {
  return json.is_string() ? std::strtod(json.get<std::string>().c_str(), nullptr)
                          : json.get<double>();
}

Json describe(const Node& node) {
  Json json = {{"op", node.op->name}, {"shape", node.shape}};
  if (!node.inputs.empty()) json["inputs"] = node.inputs;
  for (const auto& [name, value] : node.settings.values) {
    json["settings"][name] = std::visit([](const auto& each) { return describe(each); }, value);
  }
  if (!node.layer.empty()) json["layer"] = node.layer;
  if (node.dtype != DType::Float32) json["dtype"] = to_string(node.dtype);
  const auto& [inner, activation, quant, stretch] = node.stage;
  if (inner) json["inner_grid"] = {inner->scale, inner->zero_point};
  if (!activation.is_identity()) json["activation"] = activation.info().name;
  if (activation.parameter != 0) json["parameter"] = describe(activation.parameter);
  if (stretch.defined()) json["stretch"] = true;
  if (quant) json["grid"] = {quant->scale, quant->zero_point};
  return json;
}

/// Version 1 had an op for some activations, and gave two ops a number as their second input.
void upgrade_version_1(Json& json, const Nodes& nodes) {
  const auto take_number = [&] {
    const std::size_t place = json.at("inputs").at(1);
    if (place >= nodes.size() || !nodes[place].is_constant()) fail("an op lacks its constant");
    json["inputs"].erase(1);
    return describe(nodes[place].constant.item<double>());
  };
  const std::string op = json.at("op");
  if (op == "pad") {
    json["settings"]["mode"] = {0};
    json["settings"]["value"] = take_number();
  } else if (Activation::named(op)) {
    if (op == "leaky_relu") json["parameter"] = take_number();
    json["op"] = "identity";
    json["activation"] = op;
  }
}

DType parse_dtype(const std::string& name) {
  for (const DType dtype : kGraphDTypes) {
    if (to_string(dtype) == name) return dtype;
  }
  fail("there is no dtype \"{}\"", name);
}

Node parse_node(const Json& json) {
  const auto quant = [&](const char* key) -> std::optional<QuantParams> {
    if (!json.contains(key)) return {};
    return QuantParams{json.at(key).at(0), json.at(key).at(1)};
  };
  const std::string name = json.value("activation", "none");
  const auto activation = Activation::named(name, parse_real(json.value("parameter", Json(0))));
  if (!activation) fail("there is no activation \"{}\"", name);
  Node node = {.op = &op_named(json.at("op").get<std::string>()),
               .inputs = json.value("inputs", std::vector<int>()),
               .layer = json.value("layer", ""),
               .shape = json.at("shape"),
               .dtype = parse_dtype(json.value("dtype", "float32"))};
  node.stage = {quant("inner_grid"), *activation, quant("grid")};
  for (const auto& [key, value] : json.value("settings", std::map<std::string, Json>())) {
    if (value.is_array()) {
      node.settings.values[key] = value.get<Shape>();
    } else {
      node.settings.values[key] = parse_real(value);
    }
  }
  return node;
}

Nodes parse_nodes(const std::string& text, const nn::TensorMap& tensors) {
  const Json record = Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxGraphDepth) fail("it is nested more than {} deep", kMaxGraphDepth);
    return true;
  });
  const std::int64_t version = record.at("version");
  if (version < 1 || version > kGraphVersion) {
    fail("its graph has format version {}, but this release of Linnet reads versions 1 to {}",
         version, kGraphVersion);
  }
  const auto tensor = [&](const std::string& name) {
    if (!tensors.contains(name)) fail("it lacks the tensor \"{}\"", name);
    return tensors.at(name);
  };
  Nodes nodes;
  for (Json entry : record.at("nodes")) {
    if (entry.is_string()) {
      nodes.push_back(Node::holding(tensor(entry)));
      continue;
    }
    if (version == 1) upgrade_version_1(entry, nodes);
    Node node = parse_node(entry);
    if (entry.value("stretch", false))
      node.stage.stretch = tensor(fmt::format("{}.stretch", nodes.size()));
    nodes.push_back(std::move(node));
  }
  return nodes;
}

}  // namespace

void write_graph(const std::filesystem::path& path, const Graph& graph, nn::Metadata metadata) {
  nn::TensorMap tensors;
  Json entries = Json::array();
  for (const Node& node : nodes_of(graph)) {
    const std::string name = std::to_string(entries.size());
    if (node.is_constant()) tensors[name] = node.constant;
    if (node.stage.stretch.defined()) tensors[name + ".stretch"] = node.stage.stretch;
    entries.push_back(node.is_constant() ? Json(name) : describe(node));
  }
  const Json record = {{"version", kGraphVersion}, {"nodes", entries}};
  metadata[nn::kGraphKey] = record.dump(-1, ' ', false, Json::error_handler_t::replace);
  nn::save_tensors(path, tensors, metadata);
}

void save_graph(const std::filesystem::path& path, const Graph& graph) {
  write_graph(path, graph, {});
}

Graph graph_in(const nn::TensorFile& file) try {
  Nodes nodes = parse_nodes(file.metadata.at(nn::kGraphKey), file.tensors);
  validate(nodes);
  return graph_of(std::move(nodes));
} catch (const Json::exception& error) {
  fail("{}", error.what());
}

Graph load_graph(const std::filesystem::path& path) {
  const nn::TensorFile file = nn::read_tensor_file(path);
  if (!file.metadata.contains(nn::kGraphKey)) fail("load_graph: {} holds no graph", path.string());
  try {
    return graph_in(file);
  } catch (const Error& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  }
}

}  // namespace linnet::deploy
