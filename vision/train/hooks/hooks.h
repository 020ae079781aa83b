#pragma once

#include <linnet/train_hook.h>

#include <memory>

#include "vision/train/src/setup.h"

// The parts of the built-in recipes. Each is an ordinary TrainHook, and may refer to the setup.
namespace linnet::training {

/// Freezes the first convolution. If the run `is_new`, it first makes that whiten the images.
std::shared_ptr<TrainHook> whitening(const RunSetup& run, bool is_new);
/// Trains only the head, and where it can, on features that are computed once for each view. That
/// happens as they are needed, unless it `fills_now`, after which all steps take equally long.
std::shared_ptr<TrainHook> frozen_backbone(const RunSetup& run, data::Shard shard, bool fills_now);
/// Freezes a backbone's early stages after a fifth of the epochs.
std::shared_ptr<TrainHook> frozen_early_stages(const RunSetup& run);
/// Mixes each batch with itself in reverse order, as timm's Mixup does. An alpha of 0 leaves that
/// way of mixing out.
std::shared_ptr<TrainHook> mixing(double mixup_alpha, double cutmix_alpha);
/// Keeps an exponential moving average of the network, which holds that average between epochs.
std::shared_ptr<TrainHook> weight_average(nn::Module& network, double decay);

}  // namespace linnet::training
