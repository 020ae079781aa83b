#include "deploy/src/plan.h"

#include <linnet/view.h>

#include <algorithm>
#include <set>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "deploy/src/eager.h"
#include "deploy/src/kernels/steps.h"
#include "deploy/src/layer_steps.h"
#include "deploy/src/plain_steps.h"

namespace linnet::deploy {
namespace {

using kernels::Formula;

/// Hands out the lowest free offset, so that the buffers in use stay few and warm.
class ArenaLayout {
 public:
  std::int64_t take(std::int64_t bytes, int readers) {
    bytes = round_up(bytes, kSlackBytes) + kSlackBytes;
    std::int64_t offset = 0;
    for (const auto& [start, block] : live_) {
      if (start - offset >= bytes) break;
      offset = start + block.bytes;
    }
    live_[offset] = {bytes, readers};
    size_ = std::max(size_, offset + bytes);
    return offset;
  }

  /// A buffer is free once it has no readers left.
  void add_readers(std::int64_t offset, int count) {
    if ((live_.at(offset).readers += count) == 0) live_.erase(offset);
  }

  std::int64_t size() const { return size_; }

 private:
  struct Block {
    std::int64_t bytes;
    int readers;
  };
  std::map<std::int64_t, Block> live_;
  std::int64_t size_ = 0;
};

/// Whether the positions count from 0 up to `period`, over and over.
bool repeats(const Shape& positions, std::int64_t period) {
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) {
    if (positions[i] != i % period) return false;
  }
  return true;
}

class Planner {
 public:
  Planner(const Nodes& nodes, Layout layout, int threads)
      : nodes_(nodes), threads_(threads), readers_(use_counts(nodes)), slots_(nodes.size()) {
    ++readers_.back();
    for (index_ = 0; index_ < nodes.size(); ++index_) {
      if (node().is_constant()) continue;
      const std::vector<int>& inputs = node().inputs;  // A chain moves the index on.
      index_ == 0 ? add(input_step(node(), layout, new_output())) : plan_node();
      for (const int input : inputs) {
        if (!nodes[input].is_constant()) arena_.add_readers(slots_[input].offset, -1);
      }
    }
    --index_;
    add(output_step(node().shape, layout, slots_.back()));
    plan.steps.back().op = "output";
    plan.arena_bytes = arena_.size();
  }

  Plan plan;

 private:
  void plan_node() {
    static const std::map<std::string_view, Formula> formulas = {
        {"add", Formula::Add},
        {"sub", Formula::Subtract},
        {"mul", Formula::Multiply},
        {"div", Formula::Divide},
        {"pow", Formula::Pow},
        {"maximum", Formula::Maximum},
        {"minimum", Formula::Minimum},
        {"exp", Formula::Exp},
        {"log", Formula::Log},
        {"sqrt", Formula::Sqrt},
        {"abs", Formula::Abs},
        {"sigmoid", Formula::Sigmoid},
        {"tanh", Formula::Tanh},
        {"silu", Formula::Silu},
        {"gelu", Formula::Gelu},
        {"gelu_tanh", Formula::TanhGelu},
        {"leaky_relu", Formula::LeakyRelu}};
    static const std::set<std::string_view> moves = {"reshape", "permute", "expand", "slice",
                                                     "cat",     "pad",     "gather", "batched"};
    const std::string& op = node().op;
    const Ending& ending = node().ending;
    if (node().is_weighted() || op == "conv_transpose") return plan_layers();
    if (op.ends_with("pool")) return plan_pool();
    if (moves.contains(op)) return plan_move();
    if (op == "identity") return add(convert_step(count(), slot(0), ending, new_output()));
    if (ending.grid) {
      return add(op == "add" ? add_bytes_step(count(), slot(0), slot(1), ending, new_output())
                             : gate_bytes_step(node().shape, slot(0), slot(1), new_output()));
    }
    if (formulas.contains(op)) return plan_formula(formulas.at(op));
    if (op == "matmul") {
      return add(matmul_step(shape(0), slot(0), shape(1), slot(1), node().shape, new_output()));
    }
    if (op == "embedding") {
      return add(embedding_step(node().shape, slot(0), shape(1)[0], slot(1), new_output()));
    }
    add(line_step(node(), shape(0), slot(0), new_output()));
  }

  void plan_layers() {
    const Slot input = slot(0);
    const std::vector<int> chain = chain_from(nodes_, static_cast<int>(index_), readers_, threads_);
    const Shape& first = shape(0);
    index_ = chain.back();
    add(layers_step(nodes_, chain, input, new_output()), first);
  }

  void plan_pool() {
    const Shape& in = shape(0);
    kernels::PoolGeometry geometry = {
        kernels::PoolKind::Average, in[0], {{in[2], 1, in[2]}, {in[3], 1, in[3]}}};
    if (node().op != "global_avg_pool") {
      geometry.window = window_of(node(), in, node().pair("kernel"));
      if (node().op == "max_pool") {
        geometry.kind = kernels::PoolKind::Max;
      } else if (node().number("count_include_pad") != 0) {
        geometry.kind = kernels::PoolKind::AverageWithPadding;
      }
    }
    add(pool_step(geometry, in[1], slot(0), new_output()));
  }

  void plan_move() {
    std::vector<Tensor> inputs;
    std::vector<Source> sources;
    std::int64_t first = 0;
    for (std::size_t i = 0; i < node().inputs.size(); ++i) {
      if (node().op == "gather" && i == 1) {
        inputs.push_back(constant(i));
        continue;
      }
      inputs.push_back(positions_in(shape(i), first));
      sources.push_back({slot(i), inputs.back().numel()});
      first += sources.back().count;
    }
    const Shape positions = in_buffer_order(run_node(node(), inputs));
    if (sources.size() > 1 || !repeats(positions, count())) {
      return add(move_step(positions, sources, new_output()));
    }
    slots_[index_] = slot(0);  // Nothing moves.
    arena_.add_readers(slots_[index_].offset, readers_[index_]);
  }

  void plan_formula(Formula formula) {
    std::vector<Source> sources;
    std::vector<std::int64_t> copies;
    bool has_rows = false;
    for (std::size_t i = 0; i < node().inputs.size(); ++i) {
      Source& source = sources.emplace_back(Source{slot(i), element_count(shape(i))});
      if (source.count == 1 || shape(i) == node().shape) continue;
      const Shape positions = in_buffer_order(expand(positions_in(shape(i)), node().shape));
      if (repeats(positions, source.count) && !std::exchange(has_rows, true)) continue;
      const Slot copy = {copies.emplace_back(arena_.take(count() * source.slot.value_bytes(), 1))};
      add(move_step(positions, {source}, copy));
      source = {copy, count()};
    }
    const Slot output = new_output();
    add(formula_step(formula, sources, count(), output));
    if (node().ending.activation != Activation::None) {
      add(convert_step(count(), output, node().ending, output));
    }
    for (const std::int64_t copy : copies) arena_.add_readers(copy, -1);
  }

  const Node& node() const { return nodes_[index_]; }
  std::int64_t count() const { return element_count(node().shape); }
  const Shape& shape(std::size_t input) const { return nodes_[node().inputs[input]].shape; }
  const Tensor& constant(std::size_t input) const { return nodes_[node().inputs[input]].constant; }

  Slot slot(std::size_t input) {
    if (!constant(input).defined()) return slots_[node().inputs[input]];
    plan.constants.push_back(constant(input).contiguous(buffer_layout(shape(input))));
    return {.constant = plan.constants.back().data<float>()};
  }

  Slot new_output() {
    const auto value_bytes =
        static_cast<std::int64_t>(node().ending.grid ? 1 : size_of(node().dtype));
    return slots_[index_] = {arena_.take(count() * value_bytes, readers_[index_]),
                             node().ending.grid};
  }

  void add(Step step) { add(std::move(step), node().inputs.empty() ? node().shape : shape(0)); }

  void add(Step step, const Shape& input) {
    step.values = std::max({step.values, count(), element_count(input)});
    step.op = node().op;
    step.arguments = fmt::format("{} -> {}", input, node().shape);
    plan.scratch_bytes = std::max(plan.scratch_bytes, step.scratch_bytes + kSlackBytes);
    plan.steps.push_back(std::move(step));
  }

  const Nodes& nodes_;
  int threads_;
  std::vector<int> readers_;
  std::vector<Slot> slots_;
  ArenaLayout arena_;
  std::size_t index_ = 0;
};

}  // namespace

Plan make_plan(const Nodes& nodes, Layout layout, int threads) {
  const NoGrad no_grad;
  return std::move(Planner(nodes, layout, threads).plan);
}

}  // namespace linnet::deploy
