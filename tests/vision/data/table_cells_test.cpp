#include "tests/vision/data/tables.h"
#include "vision/data/table/rows.h"

namespace linnet::data {
namespace {

TEST_F(Tables, ClassNumbersAskForTheTaskUnderAnyName) {
  for (const char* name : {"cats", "diagnosis", "species_id", "category_id", "y"}) {
    const std::string text = table_of(name, 40, [](int i) { return std::to_string(i % 5); });
    EXPECT_ERROR(open_text(text), "--task classify or regress") << name;
    EXPECT_THAT(open_text(text, {TargetKind::Label}).train.classes(),
                ElementsAre("0", "1", "2", "3", "4"));
  }
  const auto skewed = [](int i) {
    return std::to_string((i > 19) + (i > 29) + (i > 35) + (i > 38));
  };
  EXPECT_ERROR(open_text(table_of("y", 40, skewed)), "--task classify or regress");
  EXPECT_ERROR(open_text(table_of("y", 40, [](int i) { return std::to_string(10 + i % 3 * 10); })),
               "--task");
  EXPECT_ERROR(open_cells("class_id,width,height", {"0,640,480", "1,800,600", "2,90,70"}),
               "--target");
}

TEST_F(Tables, CountsStayQuantities) {
  const std::string blood = table_of("RBC,WBC,Platelets", 40, [](int i) {
    return fmt::format("{},{},{}", 5 + i * 7 % 23, 1 + (i > 37), (i > 19) + (i > 31) + (i > 38));
  });
  EXPECT_THAT(open_text(blood).train.classes(), ElementsAre("RBC", "WBC", "Platelets"));
  EXPECT_EQ(open_text(blood, {.columns = {"Platelets"}}).train.target_kind(), TargetKind::Values);
  const auto bell = [](int i) {
    return std::to_string((i > 3) + (i > 12) + (i > 25) + (i > 34) + (i > 38));
  };
  EXPECT_EQ(open_text(table_of("cells", 40, bell)).train.target_kind(), TargetKind::Values);
  std::vector<int> counts(14, 0);  // More images are empty than hold one or two.
  for (int i = 0; i < 26; ++i) counts.push_back(i < 11 ? 1 + i : 5);
  EXPECT_EQ(open_text(table_of("cells", 40, [&](int i) { return std::to_string(counts[i]); }))
                .train.target_kind(),
            TargetKind::Values);
  const auto even = [](int i) { return std::to_string(i % 5); };
  EXPECT_EQ(open_text(table_of("cell_count", 40, even)).train.target_kind(), TargetKind::Values);
}

TEST_F(Tables, ListsOfZerosAndOnesAreATagForEachPlace) {
  for (const Names& cells :
       {Names{"\"[1, 0, 0]\"", "\"[0, 1, 1]\"", "\"[1, 1, 0]\""},
        Names{"[1. 0. 0.]", "[0. 1. 1.]", "[1. 1. 0.]"}, Names{"1 0 0", "0 1 1", "1 1 0"}}) {
    const Splits splits = open_cells("tags", cells);
    EXPECT_THAT(splits.train.classes(), ElementsAre("0", "1", "2"));
    EXPECT_EQ(rows_of(splits), (Rows{{1, 0, 0}, {0, 1, 1}, {1, 1, 0}}));
  }
  EXPECT_EQ(open_cells("a,b", {"1,0", "0,1", "0,1"}, {TargetKind::Label}).validation.label(0), 1);
  EXPECT_ERROR(open_cells("a,b", {"1,0", "1,1", "0,1"}, {TargetKind::Label}), "row 3 marks 2");
  EXPECT_ERROR(open_cells("at", {"\"[0.5, 2]\"", "\"[1.5, 3]\"", "\"[4, 2]\""}), "--task");
}

TEST_F(Tables, NumbersWithCommasMayBeLists) {
  const Names cells = {"\"1,2\"", "3", "\"2,3\""};
  EXPECT_ERROR(open_cells("findings", cells), "--task multilabel or regress");
  EXPECT_EQ(rows_of(open_cells("findings", cells, {TargetKind::Tags})),
            (Rows{{1, 1, 0}, {0, 0, 1}, {0, 1, 1}}));
  EXPECT_EQ(rows_of(open_cells("depth", {"1,2", "3,1", "2,3"}, {}, ';')),
            (Rows{{1.2}, {3.1}, {2.3}}));
}

TEST_F(Tables, AnUnknownLabelIsNeitherAClassNorAnEmptyList) {
  for (const char* unknown : {"N/A", "NA", "?", "-"}) {
    const Splits splits = open_cells("pet", {"cat", unknown, "dog", "cat"});
    EXPECT_THAT(splits.train.classes(), ElementsAre("cat", "dog"));
    EXPECT_THAT(warning(splits, "empty_cell"), HasSubstr("row 3")) << unknown;
  }
  EXPECT_EQ(rows_of(open_cells("tags", {"a;b", "N/A", "", "b"})), (Rows{{1, 1}, {0, 0}, {0, 1}}));
  EXPECT_THAT(open_cells("region", {"EU", "NA", "EU"}).train.classes(), ElementsAre("EU", "NA"));
  EXPECT_THAT(open_cells("gram", {"+", "-", "+"}).train.classes(), ElementsAre("+", "-"));
}

TEST_F(Tables, AQuoteWithinACellIsACharacter) {
  EXPECT_THAT(open_cells("label", {"5\" nail", "\"bolt, long\"", "5\" nail"}).train.classes(),
              ElementsAre("5\" nail", "bolt, long"));
  EXPECT_ERROR(open_cells("part", {"\"big nail", "bolt", "\"big\" nail\""}), "row 2 has a quote");
}

TEST_F(Tables, SpellingsOfOneNameAreOneClass) {
  const Splits pets =
      open_cells("pet", {"Cat", "cat", "sea\u00A0lion", "sea  lion", "\"sea\nlion\"", "cat"});
  EXPECT_THAT(pets.train.classes(), ElementsAre("cat", "sea lion"));
  EXPECT_THAT(pets.train.class_counts(), ElementsAre(2, 3));
  EXPECT_THAT(notes_of(pets), HasSubstr("'Cat' as 'cat'"));
  EXPECT_THAT(open_cells("tags", {"Sky;sea", "sky", "SEA;sky", "sea"}).train.classes(),
              ElementsAre("sea", "sky"));
  EXPECT_ERROR(open_cells("pet", {"cat", "\"cat\n(blurred)\"", "dog"}),
               "row 3 has 'cat\\n(blurred)'");
  EXPECT_ERROR(open_cells("letter", {"A", "a", "B"}), "--task classify");
  EXPECT_THAT(open_cells("letter", {"A", "a", "a"}, {TargetKind::Label}).train.classes(),
              ElementsAre("A", "a"));
}

TEST_F(Tables, OtherCellsShowWhatALineBreakAmongTagsIs) {
  const Splits splits = open_cells("tags", {"sky;sea", "\"sky;old\ntree\"", "\"sea\nsky\""});
  EXPECT_THAT(splits.train.classes(), ElementsAre("old tree", "sea", "sky"));
  EXPECT_EQ(rows_of(splits), (Rows{{0, 1, 1}, {1, 0, 1}, {0, 1, 1}}));
  EXPECT_ERROR(open_cells("tags", {"sky;sea", "\"sea\nlion\"", "sky"}), "row 3 has 'sea\\nlion'");
}

TEST_F(Tables, EachColumnIsUsedOrNamed) {
  EXPECT_THAT(
      open_cells("CO,NO,NO2", {"0.5,1.5,2.5", "0.7,1.2,3.5", "0.2,2.2,4.5"}).train.classes(),
      ElementsAre("CO", "NO", "NO2"));
  const Splits splits =
      open_cells("No.,pet,pet_id,Remarks", {"1,cat,7,", "2,dog,9,dark", "3,cat,7,"});
  EXPECT_THAT(splits.train.classes(), ElementsAre("cat", "dog"));
  EXPECT_THAT(notes_of(splits), HasSubstr("not used: No., pet_id, Remarks"));
  EXPECT_THAT(notes_of(splits), HasSubstr("37 images are in no row"));
}

TEST_F(Tables, BoxesAndRunLengthsAreRefusedAsSuch) {
  const Names boxes = {"1,2,5,6", "2,3,7,8", "3,4,6,7"};
  EXPECT_ERROR(open_cells("x_min,y_min,x_max,y_max", boxes), "a table of boxes");
  EXPECT_ERROR(open_cells("bbox", {"\"[1, 2, 5, 6]\"", "\"[2, 3, 7, 8]\""}), "a table of boxes");
  EXPECT_ERROR(open_text("img/0.png,1,2,5,6,cat\nimg/1.png,2,3,7,8,dog\n"), "a table of boxes");
  EXPECT_ERROR(open_cells("EncodedPixels", {"1 3 10 5", "", "4 2"}), "run-length masks");
  EXPECT_EQ(rows_of(open_cells("xmin,ymin,xmax,ymax", boxes, {.columns = {"xmax"}})),
            (Rows{{5}, {7}, {6}}));
}

TEST_F(Tables, OtherEncodingsNeedTheirName) {
  const Names cells = {"caf\xE9", "th\xE9", "th\xE9"};
  EXPECT_ERROR(open_cells("drink", cells), "--encoding");
  EXPECT_ERROR(open(folder_.path), "--encoding");
  EXPECT_THAT(open_cells("drink", cells, {.encoding = "windows-1252"}).train.classes(),
              ElementsAre("café", "thé"));
}

TEST_F(Tables, WhatIsPastALimitIsRefused) {
  EXPECT_ERROR(parse_rows(std::string(1 << 14, ',') + "a", ','), "limit of 16384 columns");
  EXPECT_ERROR(parse_rows(std::string((1 << 20) + 1, 'a'), ','), "limit of 1 MiB");
  std::string ragged = std::string((1 << 14) - 1, ',') + "a\n";
  for (int i = 1; i < 1 << 10; ++i) ragged += "a\n";
  EXPECT_EQ(parse_rows(ragged, ',').size(), 1 << 10);
  EXPECT_ERROR(parse_rows(ragged + "a\n", ','), "limit of 16777216 cells");
  EXPECT_ERROR(check_table_size((1 << 20) + 1, 1), "limit of 1048576 rows");
  std::string tags;
  for (int i = 0; i <= 1 << 16; ++i) tags += fmt::format("t{};", i);
  EXPECT_ERROR(open_cells("tags", {"a", tags}, {TargetKind::Tags}), "limit of 65536");
}

}  // namespace
}  // namespace linnet::data
