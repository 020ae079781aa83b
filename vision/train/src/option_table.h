#pragma once

#include <linnet/models.h>
#include <linnet/option_specs.h>

#include <cmath>
#include <string>
#include <vector>

// The one table of options. A new one is a field of TrainFields, a row here, and its use.
namespace linnet::training {

/// What a checkpoint records of an option.
enum class Stored {
  Fixed,     ///< Its value, which a resume has to keep.
  Free,      ///< Its value, which a resume may change.
  Presence,  ///< Whether the program gave one. A resume needs it again.
  No,
};

struct OptionRow {
  std::string name = {};  ///< In messages and checkpoints.
  std::string flag = {};  ///< Empty if the command has none.
  OptionGroup group = OptionGroup::Model;
  std::string help = {};
  /// The default, written as for the flag. Without one, `resolve` chooses. A checkpoint from before
  /// the option existed reads as this value.
  std::string fallback = {};
  double least = 0;  ///< The range of a number, in the flag's units.
  double most = 1e6;
  std::vector<std::string> choices = {};  ///< For an enumeration, its names in order.
  Stored stored = Stored::Fixed;
  std::int64_t unit = 1;        ///< What 1 stands for in the flag.
  bool needs_no_steps = false;  ///< Whether it shapes a run whose head is solved, too.
};

/// Calls `visit(row, field...)` for each field of TrainFields, with that field of each of `o`.
template <typename Visit, typename... Options>
void for_each_train_option(const Visit& visit, Options&... o) {
  using enum OptionGroup;
  // clang-format off
  visit({.name = "preset", .flag = "preset", .group = Model,
         .help = "best is the most accurate model that a few minutes give, and the default without --model or --weights. small is a MobileNet",
         .choices = {"best", "small", "none"}, .needs_no_steps = true}, o.preset...);
  visit({.name = "from_scratch", .flag = "from-scratch", .group = Model,
         .help = "Use no pretrained weights and no network", .stored = Stored::No}, o.from_scratch...);
  visit({.name = "model", .flag = "model", .group = Model,
         .help = "The architecture. Default: that of the weights, or " + nn::model_names()[0],
         .choices = nn::model_names(), .stored = Stored::No}, o.model...);
  visit({.name = "weights", .flag = "weights", .group = Model,
         .help = "A file, a run's folder or a hub name to fine-tune",
         .stored = Stored::No}, o.weights...);
  visit({.name = "out", .flag = "out", .group = Output,
         .help = "The output folder. Default: a new one under runs/, or with --resume the latest",
         .stored = Stored::No}, o.out...);
  visit({.name = "resume", .flag = "resume", .group = Output,
         .help = "Carry on from the checkpoint, if there is one",
         .stored = Stored::No}, o.resume...);
  visit({.name = "overwrite", .flag = "overwrite", .group = Output,
         .help = "Replace another run's files in --out",
         .stored = Stored::No}, o.overwrite...);

  visit({.name = "epochs", .flag = "epochs", .group = Length,
         .help = "Passes over the data. Default: follows the task and the data",
         .least = 1}, o.epochs...);
  visit({.name = "steps_per_epoch", .fallback = "0", .most = 1e12}, o.steps_per_epoch...);
  visit({.name = "time", .fallback = "0", .most = 1e8, .needs_no_steps = true}, o.time...);
  visit({.name = "batch_size", .flag = "batch-size", .group = Length,
         .help = "The images of all ranks together. Default: follows the task and the data",
         .least = 1}, o.batch_size...);
  visit({.name = "lr", .flag = "lr", .group = Optimizer,
         .help = "The peak learning rate. Default: follows the batch size and --weights",
         .least = 1e-12, .most = 1e38}, o.lr...);
  visit({.name = "classifier_lr_scale", .flag = "head-lr-scale", .group = Optimizer,
         .help = "The head's learning rate, over --lr. Default: follows --weights", .least = 1e-12,
         .most = 1e12}, o.head_lr_scale...);
  visit({.name = "schedule", .flag = "schedule", .group = Optimizer,
         .help = "How the learning rate falls",
         .fallback = "cosine",
         .choices = {"cosine", "linear", "step", "constant", "one_cycle"}}, o.schedule...);
  visit({.name = "warmup_steps", .flag = "warmup-steps", .group = Optimizer,
         .help = "In updates. Default: a tenth of them", .most = 1e15}, o.warmup_steps...);
  visit({.name = "optimizer", .flag = "optimizer", .group = Optimizer,
         .help = "What updates the weights. Default: follows the model",
         .choices = {"adamw", "muon"}}, o.optimizer...);
  visit({.name = "weight_decay", .flag = "weight-decay", .group = Optimizer,
         .help = "For all but biases and norms",
         .fallback = "0.05", .most = 1e3}, o.weight_decay...);
  visit({.name = "clip", .flag = "clip", .group = Optimizer,
         .help = "The largest norm of the gradients, or 0",
         .fallback = "0", .most = 1e38}, o.clip...);
  visit({.name = "accumulate", .flag = "accumulate", .group = Length,
         .help = "The batches in one update",
         .fallback = "1", .least = 1}, o.accumulate...);
  visit({.name = "ema", .flag = "ema", .group = Optimizer,
         .help = "The decay of an average of the weights, which is scored and saved",
         .fallback = "0", .most = 0.9999999}, o.ema...);
  visit({.name = "label_smoothing", .flag = "label-smoothing", .group = Optimizer,
         .help = "For classifiers",
         .fallback = "0.1", .most = 1}, o.label_smoothing...);
  visit({.name = "patience", .flag = "patience", .group = Length,
         .help = "End after so many epochs without a better score; 0 never does", .fallback = "0",
         .stored = Stored::Free}, o.patience...);
  visit({.name = "seed", .flag = "seed", .group = Length,
         .help = "For the split, the weights and the order",
         .fallback = "0", .most = 0x1p64, .needs_no_steps = true}, o.seed...);

  visit({.name = "freeze_backbone", .flag = "freeze-backbone", .group = Model,
         .help = "Train only the classifier or decoder",
         .fallback = "false", .needs_no_steps = true}, o.freeze_backbone...);
  visit({.name = "solve_head", .needs_no_steps = true}, o.solve_head...);
  visit({.name = "freeze_early_stages", .flag = "freeze-early-stages", .group = Model,
         .help = "Freeze them after a fifth of the epochs. Default: in short fine-tunes of some models"}, o.freeze_early_stages...);
  visit({.name = "views"}, o.views...);
  visit({.name = "whiten", .flag = "whiten", .group = Model,
         .help = "Fix the first layer to whiten the images. Default: follows the model"}, o.whiten...);

  visit({.name = "augment", .flag = "augment", .group = Images,
         .help = "How training varies the images. Default: follows the data, and never flips",
         .choices = {"none", "flips", "photo", "shifts", "jitter", "aerial"}}, o.augment...);
  visit({.name = "alternate_flips"}, o.alternate_flips...);
  visit({.name = "shifts"}, o.shifts...);
  visit({.name = "mosaic_epochs", .flag = "mosaic-epochs", .group = Images,
         .help = "How many epochs may mix images with boxes. Default: the first four fifths"}, o.mosaic_epochs...);
  visit({.name = "mixup", .flag = "mixup", .group = Images,
         .help = "The alpha of mixup, or 0", .fallback = "0",
         .most = 100}, o.mixup...);
  visit({.name = "cutmix", .flag = "cutmix", .group = Images,
         .help = "The alpha of CutMix, or 0", .fallback = "0",
         .most = 100}, o.cutmix...);
  visit({.name = "balance", .flag = "balance", .group = Images,
         .help = "Draw each class equally often",
         .fallback = "false"}, o.balance...);
  visit({.name = "even_batches", .flag = "even-batches", .group = Length,
         .help = "Leave no short last batch. Default: unless --batch-size is given"}, o.even_batches...);
  visit({.name = "labels", .flag = "labels", .group = Data,
         .help = "A file of the classes' names, one a line, for data that only numbers them",
         .stored = Stored::No}, o.labels...);
  visit({.name = "validation_fraction", .flag = "val-fraction", .group = Data,
         .help = "The share to hold out, if the data has no validation set. 0 trains on everything but a test set. Default: 0.2",
         .most = 0.99, .needs_no_steps = true}, o.validation_fraction...);
  visit({.name = "folders_are_classes", .flag = "folders-are-classes", .group = Data,
         .help = "Take the subfolders as classes, even if they look like the parts of a split", .fallback = "false",
         .stored = Stored::Free}, o.folders_are_classes...);

  visit({.name = "cache_bytes", .flag = "cache-mib", .group = Machine,
         .help = "Memory for decoded images. Default: 1024, or less in a small container",
         .most = 0x1p30, .stored = Stored::Free,
         .unit = 1 << 20}, o.cache_bytes...);
  visit({.name = "sync_batch_norm", .flag = "sync-batch-norm", .group = Machine,
         .help = "Under mpirun, normalise over the whole batch, not each rank's shard",
         .fallback = "false", .stored = Stored::Free}, o.sync_batch_norm...);
  visit({.name = "mixed_precision", .stored = Stored::Free}, o.mixed_precision...);
  visit({.name = "precision", .flag = "precision", .group = Machine,
         .help = "The type that layers multiply in. Default: auto, the fastest on this CPU",
         .choices = {"auto", "fp32", "bf16", "int16", "bf16+int16"}, .stored = Stored::Free}, o.precision...);
  visit({.name = "threads", .fallback = "0", .stored = Stored::Free}, o.threads...);
  visit({.name = "checkpoint_seconds", .fallback = "180", .most = HUGE_VAL,
         .stored = Stored::Free}, o.checkpoint_seconds...);

  visit({.name = "own_transform", .stored = Stored::Presence}, o.transform...);
  visit({.name = "own_sampler", .stored = Stored::Presence}, o.sampler...);
  visit({.name = "own_loss", .stored = Stored::Presence}, o.loss...);
  visit({.name = "own_metric", .stored = Stored::Presence}, o.metric...);
  visit({.name = "own_optimizer", .stored = Stored::Presence}, o.make_optimizer...);
  visit({.name = "own_batch", .stored = Stored::Presence}, o.on_batch...);
  visit({.name = "own_step", .stored = Stored::Presence}, o.step...);
  visit({.name = "own_hooks", .stored = Stored::Presence}, o.hooks...);
  // The model's own record holds the first four of these.
  visit({.stored = Stored::No}, o.network...);
  visit({.stored = Stored::No}, o.task...);
  visit({.stored = Stored::No}, o.preprocessing...);
  visit({.stored = Stored::No}, o.targets...);
  visit({.stored = Stored::No}, o.data_parallel...);
  visit({.stored = Stored::No}, o.fetch...);
  visit({.stored = Stored::No}, o.on_trial...);
  visit({.stored = Stored::No}, o.on_open...);
  visit({.stored = Stored::No}, o.on_step...);
  visit({.stored = Stored::No}, o.on_epoch...);
  // clang-format on
}

/// Calls `visit(row, field)` for each field of a TargetFormat that a user may set.
template <typename Visit, typename... Formats>
void for_each_target_option(const Visit& visit, Formats&... o) {
  using enum OptionGroup;
  // clang-format off
  visit({.name = "layout", .flag = "layout", .group = Data,
         .help = "How to read the data, where several ways fit",
         .choices = data::layout_names()}, o.layout...);
  visit({.name = "image_column", .flag = "image-column", .group = Tables,
         .help = "A table's column of images. Default: the one that names them"}, o.image_column...);
  visit({.name = "columns", .flag = "target", .group = Tables,
         .help = "A column to learn; may be repeated. Default: all others"}, o.columns...);
  visit({.name = "group_column", .flag = "group", .group = Tables,
         .help = "A column, such as a patient, to keep on one side of the split, or none"}, o.group_column...);
  visit({.name = "split_column", .flag = "split-column", .group = Tables,
         .help = "The column that says train, val or test, or none"}, o.split_column...);
  visit({.name = "image_folder", .flag = "images", .group = Tables,
         .help = "The folder of the images that a table names, where several fit"}, o.image_folder...);
  visit({.name = "encoding", .flag = "encoding", .group = Data,
         .help = "The encoding of tables and label files. Default: UTF-8"}, o.encoding...);
  visit({.name = "class_depth", .flag = "class-depth", .group = Data,
         .help = "How many levels of folders name a class. Default: 1", .least = 1,
         .most = 16}, o.class_depth...);
  visit({.name = "pages", .flag = "pages", .group = Data,
         .help = "What the pages of a TIFF file are",
         .choices = {"", "first", "images", "channels"}}, o.pages...);
  visit({.name = "unlabelled", .flag = "unlabelled", .group = Data,
         .help = "What to do with images that have no label file",
         .choices = {"", "background", "skip"}}, o.unlabelled...);
  visit({.name = "ignore_index", .flag = "ignore-index", .group = Data,
         .help = "The value in masks that does not count, or -1. Default: 255 beside indices",
         .least = -1, .most = 65535}, o.ignore_index...);
  // clang-format on
}

}  // namespace linnet::training
