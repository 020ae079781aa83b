#include "tests/vision/data/tables.h"

namespace linnet::data {
namespace {

TEST_F(Tables, TheCellsDecideTheKindOfTarget) {
  const Splits names = open_cells("pet", {"dog", "\"cat, wild\"", "dog"});
  EXPECT_EQ(names.train.target_kind(), TargetKind::Label);
  EXPECT_THAT(names.train.classes(), ElementsAre("cat, wild", "dog"));
  EXPECT_EQ(names.validation.label(0), 1);

  for (const Splits& tags :
       {open_cells("tags", {"a; b", "", "b"}), open_cells("tags", {"a|b", "", "b"}),
        open_cells("tags", {"\"a,b\"", "", "b"}),
        open_cells("tags", {"\"['a', 'b']\"", "[]", "['b']"}),
        open_cells("tags", {"['a' 'b']", "", "['b']"}),
        open_cells("tags", {"a b", "-", "b"}, {TargetKind::Tags}),
        open_cells("a,b", {"1,1", "0,0", "0,1"}),
        open_cells("a,b", {"TRUE,yes", "FALSE,no", "false,1.0"}),
        open_cells("a,b", {"x,1", ",", ",1"})}) {
    EXPECT_EQ(tags.train.target_kind(), TargetKind::Tags);
    EXPECT_THAT(tags.train.classes(), ElementsAre("a", "b"));
    EXPECT_EQ(rows_of(tags), (Rows{{1, 1}, {0, 0}, {0, 1}}));
  }

  const Splits numbers = open_cells("patient_id,age,count", {"1,3.5,2", "2,-1e2,7", "3,0,3"});
  EXPECT_EQ(numbers.train.target_kind(), TargetKind::Values);
  EXPECT_EQ(rows_of(numbers), (Rows{{3.5, 2}, {-100, 7}, {0, 3}}));
  EXPECT_THAT(Loader(numbers.train).begin()->labels.to_vector<float>(),
              ElementsAre(3.5, 2, -100, 7));
}

TEST_F(Tables, ASpreadsheetsFormsGiveTheSameValues) {
  for (const char* text :
       {"image,kg,split\nimg/0.png,1.5,train\nimg/1.png,1234.25,train\nimg/2.png,-2,val",
        "\xEF\xBB\xBFimage;kg;split\r\nimg/0.png;1,5;train\r\nimg/1.png;1.234,25;train\r\nimg/"
        "2.png;-2;val\r\n",
        "sep=;\nWeights, 2024;;\n;;\n Image ; KG ;Split;\nimg\\0.png;1,5;Train;\n\nimg\\1.png;1 "
        "234,25;Train;\nimg\\2.png;-2;Validation;\n",
        "kg\timage\tsplit\r1.5\timg/0.png\ttrain\r\"1,234.25\"\timg/1.png\ttrain\r\xE2\x88\x92"
        "2\timg/2.png\tval\r",
        ",image,kg,split\n0,img/0.png,\"1,5\",train\n1,img/1.png,\"1234,25\",train\n2,img/"
        "2.png,-2,val\n"}) {
    EXPECT_EQ(rows_of(open_text(text, {.columns = {"kg"}})), (Rows{{1.5}, {1234.25}, {-2}}))
        << text;
  }
}

TEST_F(Tables, NamesWithoutAnExtensionAreFoundInImages) {
  fs::rename(folder_.path / "img", folder_.path / "images");
  EXPECT_THAT(open_text("id,count,split\n0,7,train\n1,7,train\n2,7,val\n").validation.name(0),
              HasSubstr("images/2.png"));
}

TEST_F(Tables, DoubtIsAnErrorThatNamesTheRowAndTheFlag) {
  EXPECT_ERROR(open_cells("sick", {"0", "1", "1"}), "--task classify, multilabel or regress");
  EXPECT_ERROR(open_cells("label", {"0", "2", "1"}), "--task classify or regress");
  EXPECT_ERROR(open_cells("tags", {"a b", "a", "b"}), "row 2 has 'a b' in the column 'tags'");
  EXPECT_ERROR(open_cells("leaf", {"\"ash, well\"", "\"ash, ill\"", "\"elm, ill\""}),
               "--task classify or multilabel");
  EXPECT_ERROR(open_cells("tags", {"\"1,2\"", "3", "1"}), "--task multilabel or regress");
  EXPECT_ERROR(open_cells("a,b", {"1,0", "0,11", "1,1"}, {TargetKind::Tags}), "row 3 has '11'");
  EXPECT_ERROR(open_cells("kg,pet", {"1,a", "2,b", "3,a"}), "--target");
  EXPECT_ERROR(open_cells("kg", {"1", "12 kg", "3"}), "row 3 has '12 kg'");
  EXPECT_ERROR(open_cells("kg", {"1", "1.234", "3"}, {}, ';'), "row 3 has '1.234'");
  EXPECT_ERROR(open_cells("kg", {"1", "2,5", "3"}), "row 3 has 4 cells");
  EXPECT_ERROR(open_cells("kg", {"1", "\"2", "3"}), "row 3 has a quote");
  EXPECT_ERROR(open_cells("kg", {"1", "2", "3"}, {.columns = {"lb"}}), "no column 'lb'");
  EXPECT_ERROR(open_text("a,b,kg\nimg/0.png,img/1.png,2\n"), "--image-column");
  EXPECT_ERROR(open_text("image,kg\nimg/0.png,2\nimg/1.png,3\nimg/0.png,4\n"), "row 2 and row 4");
  EXPECT_ERROR(open_text("image,kg,split\nimg/0.png,2,fold3\n"), "not train, val or test");

  EXPECT_THAT(open_cells("label", {"0", "2", "2"}, {TargetKind::Label}).train.classes(),
              ElementsAre("0", "2"));
  EXPECT_THAT(open_cells("tags", {"a b", "a", "b"}, {TargetKind::Tags}).train.classes(),
              ElementsAre("a", "b"));
}

TEST_F(Tables, AMissingImageOrAnEmptyCellIsLeftOutWithItsRow) {
  const Splits splits = open_text(
      "image,kg,split\r\nimg/0.png,1,train\r\n\r\ngone.png,2,train\r\nimg/1.png,,train\r\nimg/"
      "2.png,N/A,train\r\n"
      "img/3.png,4,train\r\nimg/4.png,5,val\r\n");
  EXPECT_EQ(rows_of(splits), (Rows{{1}, {4}, {5}}));
  EXPECT_THAT(warning(splits, "missing_image"), HasSubstr("gone.png (row 4)"));
  EXPECT_THAT(warning(splits, "empty_cell"), HasSubstr("(row 5, column 'kg'), img/2.png (row 6"));
}

TEST_F(Tables, AGroupStaysOnOneSideEvenWhereItSpansTheClasses) {
  std::string text = "image,patient,grade\n";
  for (int i = 0; i < 40; ++i) text += fmt::format("img/{}.png,p{},g{}\n", i, i / 4, i % 4);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const Splits splits = open(folder_.write("t.csv", bytes_of(text)),
                               {.seed = seed, .targets = {.group_column = "patient"}});
    std::set<std::string> held_out;
    for (std::int64_t i = 0; i < splits.validation.size(); ++i)
      held_out.insert(splits.validation.group(i));
    EXPECT_EQ(splits.validation.size(), 8);
    EXPECT_EQ(held_out.size(), 2);
    EXPECT_EQ(warning(splits, "copies"), "none");
  }
  const Splits parted =
      open_cells("who,kg", {"ann,1", "bo,2", "cy,3", "ann,4"}, {.group_column = "who"});
  EXPECT_THAT(warning(parted, "group_overlap"), HasSubstr("ann"));
  EXPECT_EQ(rows_of(parted), (Rows{{2}, {3}, {4}}));
}

TEST_F(Tables, AModelsTargetsGoByNameBeforeOrder) {
  const fs::path file =
      folder_.write("t.csv", bytes_of("image,cm,kg\nfile,long,heavy\nimg/0.png,170,60\n"));
  EXPECT_EQ(rows_of(open_validation(file, {.classes = {"kg", "height"}})), (Rows{{60, 170}}));
}

TEST_F(Tables, ARareTagIsOnBothSidesOfASplit) {
  std::string text = "image,tags\n";
  for (int i = 0; i < 40; ++i) text += fmt::format("img/{}.png,{}\n", i, i < 3 ? "a;rare" : "a");
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    EXPECT_EQ(
        open(folder_.write("t.csv", bytes_of(text)), {.seed = seed}).validation.class_counts()[1],
        1);
  }
}

TEST_F(Tables, TrainingNeverSeesTheTestRows) {
  const fs::path file =
      folder_.write("t.csv", bytes_of("image,kg,split\nimg/0.png,1,train\nimg/1.png,2,train\nimg/"
                                      "2.png,3,val\nimg/3.png,4,test\n"));
  EXPECT_EQ(rows_of(open(file)), (Rows{{1}, {2}, {3}}));
  EXPECT_EQ(rows_of(open_validation(file, {.part = Part::Test})), (Rows{{4}}));
}

TEST_F(Tables, QuantitiesAreNotAugmented) {
  EXPECT_EQ(open_cells("x", {"1.5", "2.5", "3.5"}).augment, Augment::None);
}

}  // namespace
}  // namespace linnet::data
