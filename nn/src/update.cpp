#include "nn/src/update.h"

#include <algorithm>

#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"

namespace linnet::nn {
namespace {

template <typename T>
void append_pieces(const ParameterUpdate& update, std::vector<UpdatePiece>& pieces) {
  T* const values = update.values.mutable_data<T>();
  const T* const gradient = update.gradient.data<T>();
  std::vector<T*> moments;
  moments.reserve(update.moments.size());
  for (const Tensor& moment : update.moments) moments.push_back(moment.mutable_data<T>());
  const std::int64_t count = update.values.numel();
  for (std::int64_t begin = 0; begin < count; begin += kElementGrain) {
    UpdatePiece piece = {dtype_of<T>,
                         std::min(kElementGrain, count - begin),
                         values + begin,
                         gradient + begin,
                         {},
                         update.lr,
                         update.weight_decay,
                         update.step};
    for (std::size_t i = 0; i < moments.size(); ++i) piece.moments.at(i) = moments[i] + begin;
    pieces.push_back(piece);
  }
}

}  // namespace

void update_in_pieces(const std::vector<ParameterUpdate>& updates,
                      FunctionRef<void(const UpdatePiece&)> apply) {
  std::vector<UpdatePiece> pieces;
  std::int64_t elements = 0;
  for (const ParameterUpdate& update : updates) {
    with_floating(update.values.dtype(), [&]<typename T>() { append_pieces<T>(update, pieces); });
    elements += update.values.numel();
  }
  // The pieces differ in size, so a worker takes those that start in its share of the elements.
  parallel_for(elements, kElementGrain, [&](Range mine) {
    std::int64_t start = 0;
    for (const UpdatePiece& piece : pieces) {
      if (start >= mine.begin && start < mine.end) apply(piece);
      start += piece.count;
    }
  });
}

}  // namespace linnet::nn
