// Linnet's side of compare_with_timm.py. Usage: exchange_step MODEL WEIGHTS BATCH OUT
#include <linnet/loss.h>
#include <linnet/models.h>
#include <linnet/safetensors.h>

int main(int argc, char** argv) {
  using namespace linnet;
  if (argc != 5) return 2;
  const nn::TensorMap weights = nn::load_tensors(argv[2]);
  const nn::TensorMap batch = nn::load_tensors(argv[3]);
  const auto model = nn::create_model(argv[1], nn::infer_model_options(argv[1], weights));
  model->to(DType::Float64);
  model->load_state(weights);

  nn::TensorMap out = model->state();
  out["logits"] = (*model)(batch.at("images"));
  cross_entropy(out["logits"], batch.at("labels"), {.label_smoothing = 0.1}).backward();
  for (const auto& [name, value] : model->named_parameters()) out["grad." + name] = value.grad();
  nn::save_tensors(argv[4], out);
}
