#include "deploy/src/stored_graph.h"

#include <nlohmann/json.hpp>

#include "core/src/check.h"
#include "deploy/src/validate.h"

namespace linnet::deploy {
namespace {

using Json = nlohmann::json;

constexpr int kGraphVersion = 1;
constexpr int kMaxGraphDepth = 8;  // Copying a JSON value recurses.

Json describe(const Node& node) {
  Json json = {{"op", node.op}, {"shape", node.shape}};
  if (!node.inputs.empty()) json["inputs"] = node.inputs;
  if (!node.settings.empty()) json["settings"] = node.settings;
  if (!node.layer.empty()) json["layer"] = node.layer;
  if (node.dtype == DType::Int64) json["dtype"] = "int64";
  const auto& [inner, activation, grid, stretch] = node.ending;
  if (inner) json["inner_grid"] = {inner->scale, inner->zero_point};
  if (activation != Activation::None) json["activation"] = to_string(activation);
  if (stretch.defined()) json["stretch"] = true;
  if (grid) json["grid"] = {grid->scale, grid->zero_point};
  return json;
}

Node parse_node(const Json& json) {
  const auto grid = [&](const char* key) -> std::optional<Grid> {
    if (!json.contains(key)) return {};
    return Grid{json.at(key).at(0), json.at(key).at(1)};
  };
  const std::string activation = json.value("activation", "none");
  if (to_string(activation_named(activation)) != activation) {
    fail("there is no activation \"{}\"", activation);
  }
  Node node = {.op = json.at("op"),
               .inputs = json.value("inputs", std::vector<int>()),
               .settings = json.value("settings", std::map<std::string, Shape>()),
               .layer = json.value("layer", ""),
               .shape = json.at("shape"),
               .dtype = json.value("dtype", "") == "int64" ? DType::Int64 : DType::Float32};
  node.ending = {grid("inner_grid"), activation_named(activation), grid("grid")};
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
  for (const Json& entry : record.at("nodes")) {
    if (entry.is_string()) {
      const Tensor values = tensor(entry);
      nodes.push_back(
          {.op = "constant", .shape = values.shape(), .dtype = values.dtype(), .constant = values});
      continue;
    }
    Node node = parse_node(entry);
    if (entry.value("stretch", false))
      node.ending.stretch = tensor(fmt::format("{}.stretch", nodes.size()));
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
    if (node.ending.stretch.defined()) tensors[name + ".stretch"] = node.ending.stretch;
    entries.push_back(node.is_constant() ? Json(name) : describe(node));
  }
  const Json record = {{"version", kGraphVersion}, {"nodes", entries}};
  metadata[kGraphKey] = record.dump(-1, ' ', false, Json::error_handler_t::replace);
  nn::save_tensors(path, tensors, metadata);
}

void save_graph(const std::filesystem::path& path, const Graph& graph) {
  write_graph(path, graph, {});
}

Graph load_graph(const std::filesystem::path& path) {
  const nn::Metadata metadata = nn::load_metadata(path);
  if (!metadata.contains(kGraphKey)) fail("load_graph: {} holds no graph", path.string());
  const nn::TensorMap tensors = nn::load_tensors(path);
  try {
    Nodes nodes = parse_nodes(metadata.at(kGraphKey), tensors);
    validate(nodes);
    return graph_of(std::move(nodes));
  } catch (const Json::exception& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  } catch (const Error& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  }
}

}  // namespace linnet::deploy
