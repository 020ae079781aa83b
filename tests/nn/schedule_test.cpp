#include <linnet/schedule.h>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

template <typename Schedule>
void expect_rates(const Schedule& schedule, const std::vector<double>& rates) {
  for (std::int64_t step = 0; step < std::ssize(rates); ++step) {
    EXPECT_NEAR(schedule(step), rates[step], 1e-15) << "step " << step;
  }
}

TEST(CosineSchedule, DependsOnTheStepAlone) {
  EXPECT_NEAR((CosineSchedule{.lr = 0.1, .steps = 100}(45)), 0.0578217, 1e-7);
  const CosineSchedule schedule = {.lr = 2, .steps = 100, .warmup_steps = 10};
  EXPECT_DOUBLE_EQ(schedule(0), 0.2);
  EXPECT_DOUBLE_EQ(schedule(9), 2);
  EXPECT_DOUBLE_EQ(schedule(10), 2);
  EXPECT_DOUBLE_EQ(schedule(55), 1);
  EXPECT_EQ(schedule(150), 0);
  EXPECT_THROW(schedule(-1), Error);
}

TEST(CosineSchedule, MayBeAllWarmUp) {
  expect_rates(CosineSchedule{.lr = 1, .steps = 2, .warmup_steps = 2}, {0.5, 1, 0, 0});
}

TEST(StepSchedule, MatchesPyTorch) {
  expect_rates(StepSchedule{.lr = 0.5, .step_size = 3, .gamma = 0.2},
               {0.5, 0.5, 0.5, 0.1, 0.1, 0.1, 0.02});
}

TEST(OneCycleSchedule, MatchesPyTorch) {
  expect_rates(
      OneCycleSchedule{.lr = 0.5, .steps = 9},
      {0.02, 0.32567911761729995, 0.49720771772545586, 0.44928332967322343, 0.3528223644955498,
       0.23131855133348753, 0.11436497657982403, 0.030446484879016203, 2e-6});
  expect_rates(
      OneCycleSchedule{
          .lr = 0.5, .steps = 4, .warmup_fraction = 0, .div_factor = 10, .final_div_factor = 5},
      {0.4282411613907041, 0.255, 0.08175883860929586, 0.01});
}

TEST(OneCycleSchedule, TakesAWarmUpOfOneStepAndStepsPastTheEnd) {
  expect_rates(OneCycleSchedule{.lr = 1, .steps = 2, .warmup_fraction = 0.5}, {1, 4e-6, 4e-6});
}

TEST(Schedules, RefuseBadOptions) {
  EXPECT_THAT(error_of([] { CosineSchedule{.warmup_steps = 2}(0); }),
              HasSubstr("warmup_steps is 2"));
  EXPECT_THAT(error_of([] { StepSchedule{.step_size = 0}(0); }), HasSubstr("step_size is 0"));
  EXPECT_THAT(error_of([] { StepSchedule{.gamma = -1}(0); }), HasSubstr("gamma is -1"));
  EXPECT_THAT(error_of([] { OneCycleSchedule{.warmup_fraction = 2}(0); }),
              HasSubstr("warmup_fraction is 2"));
  EXPECT_THAT(error_of([] { OneCycleSchedule{.div_factor = 0}(0); }), HasSubstr("div_factor is 0"));
}

}  // namespace
}  // namespace linnet::nn
