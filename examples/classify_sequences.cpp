// Classifies generated sequences of tokens by the order in which two of them appear.
// Usage: classify_sequences
#include <linnet/linnet.h>

#include <cstdio>
#include <vector>

using namespace linnet;

constexpr std::int64_t kTokens = 12;  // 0 pads a short sequence; 1 and 2 are the marked pair.
constexpr std::int64_t kLength = 16;
constexpr std::int64_t kFeatures = 8;
constexpr std::int64_t kChannels = 16;

struct Sequences {
  Tensor tokens;  // [N, kLength]
  Tensor labels;  // [N]: 0 if token 1 comes just before token 2, and 1 if just after.
};

Sequences generate(std::int64_t count, Generator& generator) {
  std::vector<std::int64_t> tokens;
  std::vector<std::int64_t> labels;
  for (std::int64_t i = 0; i < count; ++i) {
    std::vector<std::int64_t> sequence(kLength - generator.below(kLength / 2));
    for (std::int64_t& token : sequence) token = 3 + generator.below(kTokens - 3);
    const std::int64_t label = generator.below(2);
    const std::int64_t at = generator.below(std::ssize(sequence) - 1);
    sequence[at + label] = 1;
    sequence[at + 1 - label] = 2;
    sequence.resize(kLength, 0);
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
    labels.push_back(label);
  }
  return {from_vector(tokens, {count, kLength}), from_vector(labels)};
}

struct SequenceClassifier : nn::Module {
  Tensor forward(const Tensor& tokens) override {
    const Tensor lines = unsqueeze(embed(tokens), 1);  // [N, 1, kLength, kFeatures]
    const Tensor found = relu(context(lines));         // [N, kChannels, kLength, 1]
    const Tensor strongest = max(found, {2, 3});       // [N, kChannels]
    return head(norm(strongest));
  }

  nn::Embedding& embed = child("embed", nn::Embedding(kTokens, kFeatures, {.padding_idx = 0}));
  // With two lines of padding above and none below, a position sees itself and the two before it.
  // The kernel is as wide as its input, so `Auto` would choose the flattened algorithm too.
  nn::Conv2d& context = child(
      "context", nn::Conv2d(1, kChannels, {3, kFeatures},
                            {.padding = {2, 0, 0, 0}, .algorithm = ConvAlgorithm::Flattened}));
  nn::BatchNorm& norm = child("norm", nn::BatchNorm(kChannels));
  nn::Linear& head = child("head", nn::Linear(kChannels, 2));
};

int main() {
  manual_seed(0);
  Generator generator(0);
  SequenceClassifier model;
  nn::AdamW optimizer(model.parameters(), {.lr = 0.01});

  for (int step = 1; step <= 150; ++step) {
    const auto [tokens, labels] = generate(32, generator);
    optimizer.zero_grad();
    const Tensor loss = cross_entropy(model(tokens), labels);
    loss.backward();
    optimizer.step();
    if (step % 50 == 0) std::printf("step %d  loss %.4f\n", step, loss.item<double>());
  }

  model.eval();
  const NoGrad no_grad;
  const auto [tokens, labels] = generate(500, generator);
  const Tensor correct = argmax(model(tokens), 1) == labels;
  std::printf("accuracy %.4f\n", mean(correct.to(DType::Float32)).item<double>());
}
