// Modules with several inputs or outputs, lists of layers, and layers that are not registered.
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/averaging.h>
#include <linnet/layers.h>
#include <linnet/models.h>
#include <linnet/summary.h>

#include <sstream>

#include "nn/internal/call_interceptor.h"
#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

using TensorList = std::vector<Tensor>;

struct SumAndScore : Module {
  TensorList forward_all(const TensorList& in) override {
    return {in.front() + in.back(), head(in.front())};
  }
  Linear& head = child("head", Linear(2, 3));
};

struct Product : Module {
  TensorList forward_all(const TensorList& in) override { return {in.front() * in.back()}; }
};

TEST(ModuleCall, EitherForwardServesBothKindsOfCall) {
  const Tensor x = full({1, 2}, 3);
  Product product;
  EXPECT_THAT(values_of(product({x, x + 1})[0]), ElementsAre(12, 12));
  EXPECT_THAT(values_of(product(x)), ElementsAre(9, 9));
  EXPECT_THAT(values_of(ReLU()({-x}).at(0)), ElementsAre(0, 0));

  Sequential model(ReLU{}, SumAndScore());
  EXPECT_EQ(model({x}).size(), 2U);
  EXPECT_THAT(error_of([&] { model(x); }),
              AllOf(HasSubstr("SumAndScore gives 2 outputs"), testing::EndsWith("(in layer 1)")));
  EXPECT_THAT(
      error_of([&] {
        model({x, x});
      }),
      AllOf(HasSubstr("ReLU takes one input, but got 2"), testing::EndsWith("(in layer 0)")));
  EXPECT_THAT(error_of([&] { model({ones({1, 5})}); }), testing::EndsWith("(in layer 1.head)"));
  EXPECT_EQ(AveragedModel(SumAndScore())({x, x}).size(), 2U);
}

TEST(ModuleCall, AModuleWithNeitherForwardIsAnError) {
  struct Idle : Module {
  } idle;
  EXPECT_THAT(error_of([&] { idle(ones({1})); }), HasSubstr("Idle must override"));
  EXPECT_THAT(error_of([&] { idle({ones({1})}); }), HasSubstr("Idle must override"));
}

TEST(ModuleCall, AListDoesNotBypassTheForwardOfASubclassOfSequential) {
  struct Skip : Sequential {
    Tensor forward(const Tensor& x) override { return x + Sequential::forward(x); }
  } skip;
  EXPECT_EQ(skip({ones({})})[0].item<int>(), 2);
}

TEST(ModuleCall, EachHookRunsOnceForEachCall) {
  std::vector<double> seen;
  Product product;
  ReLU plain;
  for (Module* layer : std::vector<Module*>{&product, &plain}) {
    layer->on_forward([&](const Tensor&, const Tensor& y) { seen.push_back(y.item<double>()); });
    layer->on_forward_all([&](auto& in, auto&) { seen.push_back(-std::ssize(in)); });
  }
  product({full({}, 2), full({}, 3)});
  product(full({}, 2));
  plain({full({}, 5)});
  EXPECT_THAT(seen, ElementsAre(6, -2, 4, -1, 5, -1));
}

TEST(ModuleCall, AListOfOneGoesThroughTheInterceptor) {
  struct Sevens final : CallInterceptor {
    Tensor call(Module&, const Tensor&) override { return full({}, 7); }
  } const sevens;
  EXPECT_EQ(ReLU()({ones({})})[0].item<int>(), 7);
}

TEST(ModuleCall, ASummaryHasARowForEachCallWithAllItsOutputs) {
  const Tensor x = ones({4, 2});
  Sequential model(Linear(2, 2), SumAndScore());
  const ModelSummary one = summary(model, Shape{4, 2});
  std::vector<std::string> names;
  names.reserve(one.layers.size());
  for (const LayerSummary& row : one.layers) names.push_back(row.name);
  EXPECT_THAT(names, ElementsAre("", "0", "1", "1.head"));
  EXPECT_EQ(one.multiply_adds, 4 * 2 * (2 + 3));
  std::ostringstream text;
  text << summary(model[1], {x, x});
  EXPECT_THAT(text.str(), HasSubstr("[4, 2], [4, 3]"));
  ReLU plain;
  EXPECT_EQ(summary(plain, {4}).layers.size(), 1U);
}

TEST(ModuleList, NamesItsLayersAndKeepsTheirTypes) {
  ModuleList list(Linear(1, 2), ReLU());
  const Linear& last = list.add(std::make_unique<Linear>(2, 3));
  EXPECT_EQ(&list[2], &last);
  EXPECT_EQ(list.state().at("2.weight").shape(), (Shape{3, 2}));
  Tensor x = ones({1, 1});
  EXPECT_THAT(error_of([&] { list(x); }), HasSubstr("only holds layers"));
  for (Module& layer : list) x = layer(x);
  EXPECT_EQ(x.shape(), (Shape{1, 3}));
}

/// Calls whatever it holds, after a layer that is registered.
template <typename Member>
struct Holder : Module {
  Tensor forward(const Tensor& x) override {
    if constexpr (std::derived_from<Member, ModuleList>) {
      return member[0](head(x));
    } else if constexpr (std::derived_from<Member, Module>) {
      return member(head(x));
    } else {
      return (*member)(head(x));
    }
  }
  Linear& head = child("head", Linear(2, 2));
  Member member = {};
};

struct SmallLinear : Linear {
  SmallLinear() : Linear(2, 2) {}
};

TEST(UnregisteredLayer, IsAnErrorWhereItWouldNotBeTrained) {
  const Tensor x = ones({1, 2});
  Holder<SmallLinear> plain;
  EXPECT_THAT(error_of([&] { plain(x); }),
              AllOf(HasSubstr("Holder calls a SmallLinear"), HasSubstr("child(")));
  Sequential moved(Holder<SmallLinear>{});
  EXPECT_THAT(error_of([&] { moved(x); }), HasSubstr("not registered"));
  Holder<ModuleList> list;
  list.member.add(Linear(2, 2));
  EXPECT_THAT(error_of([&] { list(x); }), HasSubstr("calls a ModuleList"));

  struct Pretrained : Module {
    Pretrained() {
      body->set_loaded(true);
      head = &child("head", Identity());
    }
    Tensor forward(const Tensor& images) override { return (*head)((*body)(images)); }
    std::unique_ptr<Module> body = create_backbone("mobilenet_tiny");
    Module* head;
  } owner;
  EXPECT_THAT(error_of([&] { owner(ones({2, 3, 8, 8})); }), HasSubstr("not registered"));
}

TEST(UnregisteredLayer, IsAnErrorWhereDropoutWouldStayOn) {
  struct Half : Dropout {
    Half() : Dropout(0.5) {}
  };
  Holder<Half> model;
  model(ones({1, 2}));
  model.eval();
  EXPECT_THAT(error_of([&] { model(ones({1, 2})); }), HasSubstr("does not follow eval()"));
}

TEST(UnregisteredLayer, MayBeAHelperOrATeacher) {
  const Tensor x = ones({1, 2});
  Linear older(2, 2);
  Holder<Module*> student;
  const auto error_with = [&](Module& helper) {
    student.member = &helper;
    return error_of([&] { student(x); });
  };
  EXPECT_EQ(error_with(older), "no error");
  Linear frozen(2, 2);
  frozen.set_requires_grad(false);
  EXPECT_EQ(error_with(frozen), "no error");
  Linear evaluating(2, 2);
  evaluating.eval();
  EXPECT_EQ(error_with(evaluating), "no error");
  Linear trained_elsewhere(2, 2);
  trained_elsewhere.parameters();
  EXPECT_EQ(error_with(trained_elsewhere), "no error");

  Linear probe(2, 2);
  student.head.on_forward([&](const Tensor&, const Tensor& output) { probe(output); });
  EXPECT_EQ(error_with(older), "no error");
  EXPECT_EQ(error_of([&] { Holder<ReLU>()(x); }), "no error");
  const NoGrad no_grad;
  EXPECT_EQ(error_of([&] { Holder<SmallLinear>()(x); }), "no error");
}

}  // namespace
}  // namespace linnet::nn
