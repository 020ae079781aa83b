#include "tests/vision/data/file_formats.h"
#include "vision/data/internal/store.h"

namespace linnet::data {
namespace {

class TiffPages : public testing::Test {
 protected:
  static constexpr int kSide = 8;

  /// Page `page` of stack `stack`, unlike any other.
  static Image slice(int stack, int page) { return noise_image(kSide, 1, 100 * stack + page); }

  static File stack_of(int stack, int count) {
    std::vector<TiffPage> pages;
    pages.reserve(count);
    for (int page = 1; page <= count; ++page) pages.push_back(tiff_page(slice(stack, page)));
    return tiff_file(pages);
  }

  /// Its first `count` pixels are of class 1.
  static Image mask_of(int count) {
    Image mask(kSide, 1);
    std::fill_n(mask.values().begin(), count, 1);
    return mask;
  }

  /// Stacks 0 to 7 of three pages each, in the folder "even" or "odd".
  void add_class_folders() const {
    for (int i = 0; i < 8; ++i) {
      folder_.write(fmt::format("{}/{}.tif", i % 2 == 0 ? "even" : "odd", i), stack_of(i, 3));
    }
  }

  static Splits open_with(const fs::path& path, Pages pages) {
    OpenOptions options;
    options.targets.pages = pages;
    return open(path, options);
  }

  struct Sample {
    const Dataset* set;
    std::int64_t index;
    int stack;
    int page;
  };

  /// Checks that each sample shows the page that its name says, and that no stack is split.
  static std::vector<Sample> checked_samples(const Splits& splits) {
    std::vector<Sample> samples;
    std::map<int, const Dataset*> sides;
    for (const Dataset* set : {&splits.train, &splits.validation}) {
      EXPECT_GT(set->size(), 0);
      for (std::int64_t i = 0; i < set->size(); ++i) {
        const std::string name = fs::path(set->name(i)).filename();
        const Sample sample{set, i, std::stoi(name), std::stoi(name.substr(name.find('#') + 1))};
        EXPECT_TRUE(set->image(i) == slice(sample.stack, sample.page)) << name;
        EXPECT_EQ(sides.emplace(sample.stack, set).first->second, set) << name;
        samples.push_back(sample);
      }
    }
    EXPECT_THAT(splits.unused_files, testing::IsEmpty());
    return samples;
  }

  TempFolder folder_;
};

TEST_F(TiffPages, SeveralAreAnErrorThatNamesTheFlag) {
  const fs::path path = folder_.write("stack.tif", stack_of(0, 4));
  EXPECT_ERROR(read_image(path), "4 pages");
  EXPECT_ERROR(read_image(path), "--pages channels|images|first");
  EXPECT_ERROR(read_image(path, Pages::Images), "Only one image can be read here");
  EXPECT_TRUE(read_image(path, Pages::First) == slice(0, 1));
}

TEST_F(TiffPages, ThumbnailsAndTransparencyMasksAreNoPages) {
  const TiffPage thumbnail{2, File(4), 1, {}, 1};
  const TiffPage transparency{kSide, File(64), 4, {}, 4};
  const TiffPage page = tiff_page(slice(0, 1));
  EXPECT_TRUE(decode_image(tiff_file({page, transparency, thumbnail})) == slice(0, 1));
  EXPECT_TRUE(decode_image(tiff_file({thumbnail, page}), Pages::First) == slice(0, 1));
  EXPECT_ERROR(decode_image(tiff_file({page, thumbnail, page})), "2 pages");
  EXPECT_ERROR(decode_image(tiff_file({thumbnail})), "only a preview");
}

TEST_F(TiffPages, AStackThatIsCutOffIsNotTakenForItsFirstPage) {
  EXPECT_ERROR(decode_image(first_bytes(stack_of(0, 2), stack_of(0, 1).size() + 10)), "cut off");
}

TEST_F(TiffPages, GreyOnesAreChannels) {
  const auto read = [](const std::vector<TiffPage>& pages) {
    return levels_of(decode_image(tiff_file(pages), Pages::Channels));
  };
  const TiffPage first{{1, 2}, {1, 4}};
  const TiffPage second{{1, 2}, {2, 5}};
  EXPECT_THAT(read({first, second, {{1, 2}, {3, 6}}}), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(read({first}), ElementsAre(1, 4));
  EXPECT_THAT(read({first, second}), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(read({first, second, second, first}), ElementsAre(1, 2, 2, 1, 4, 5, 5, 4));
  EXPECT_ERROR(read(std::vector(kMaxImageChannels + 1, first)), "not 1025");
  EXPECT_ERROR(read({first, second, {{2, 1}, {3, 6}}}), "takes grey pages");
  EXPECT_ERROR(read({first, second, {{1, 2}, File(6), 2}}), "takes grey pages");
}

TEST_F(TiffPages, OneFileWithMorePagesOrBandsStopsADataSet) {
  for (int i = 0; i < 8; ++i) {
    folder_.write(fmt::format("{}/{}.tif", i % 2 == 0 ? "even" : "odd", i), stack_of(i, 1));
  }
  folder_.write("odd/9.tif", stack_of(9, 2));
  EXPECT_ERROR(open(folder_.path), "9.tif: TIFF: it has 2 pages");
  for (const std::uint16_t kind : {0, 2}) {
    TiffPage page{kSide, File(4 * 64), 2, {kind}};
    std::ranges::copy(noise_image(2 * kSide, 1, 0).values(), page.samples.begin());
    folder_.write("odd/9.tif", tiff_file({page}));
    EXPECT_ERROR(open(folder_.path), kind == 0 ? "9.tif has 4" : "9.tif: TIFF: it has 4 bands");
  }
  folder_.write("odd/9.tif", first_bytes(stack_of(9, 1), 20));
  EXPECT_EQ(open(folder_.path).skipped.size(), 1);
}

TEST_F(TiffPages, ClassFoldersFollowTheFlag) {
  add_class_folders();
  const Splits splits = open_with(folder_.path, Pages::Images);
  const std::vector<Sample> samples = checked_samples(splits);
  EXPECT_EQ(samples.size(), 24);
  for (const Sample& each : samples) EXPECT_EQ(each.set->label(each.index), each.stack % 2);

  for (const Pages pages : {Pages::First, Pages::Channels}) {
    const Splits whole = open_with(folder_.path, pages);
    EXPECT_EQ(whole.train.size() + whole.validation.size(), 8);
    EXPECT_EQ(whole.train.image(0).channels(), pages == Pages::First ? 1 : 3);
  }
}

TEST_F(TiffPages, ABlankOneInEveryStackDoesNotJoinTheStacks) {
  for (int i = 0; i < 10; ++i) {
    folder_.write(fmt::format("{}/{}.tif", i % 2 == 0 ? "even" : "odd", i),
                  tiff_file({tiff_page(Image(kSide, 1)), tiff_page(slice(i, 2))}));
  }
  OpenOptions options;
  options.targets.pages = Pages::Images;
  const Splits splits = open(folder_.path, options);
  EXPECT_EQ(splits.train.size(), 16);
  EXPECT_EQ(splits.validation.size(), 4);
  options.split = splits.split;
  EXPECT_EQ(open_validation(folder_.path, options).validation.size(), 4);
}

TEST_F(TiffPages, EachHasItsOwnKeyAndContentAndIsReadAlone) {
  add_class_folders();
  const TiffPage twice = tiff_page(slice(9, 1));
  const fs::path path = folder_.write("odd/9.tif", tiff_file({twice, twice}));
  const Splits splits = open_with(folder_.path, Pages::Images);
  const detail::Store& store = detail::DatasetAccess::store(splits.train);
  std::set<std::string> keys;
  std::set<File> contents;
  for (std::int64_t i = 0; i < 26; ++i) {
    keys.insert(store.origin.key(i));
    contents.insert(store.origin.bytes(i));
  }
  EXPECT_EQ(keys.size(), 26);
  EXPECT_EQ(contents.size(), 26);
  ASSERT_EQ(store.origin.key(25), "odd/9.tif#2");

  // Nothing of the first page is needed for the second.
  File file = read_file(path);
  std::fill_n(file.begin() + 8, tiff_file({twice}).size() - 8, 0);
  folder_.write("odd/9.tif", file);
  EXPECT_TRUE(store.read(25) == slice(9, 1));
}

TEST_F(TiffPages, EachHasTheTargetsAndGroupOfItsRow) {
  std::string table = "image,weight,animal\n";
  for (int i = 0; i < 8; ++i) {
    folder_.write(fmt::format("{}.tif", i), stack_of(i, 2 + i % 2));
    table += fmt::format("{}.tif,{}.5,a{}\n", i, i, i / 2);
  }
  OpenOptions options;
  options.targets.pages = Pages::Images;
  options.targets.group_column = "animal";
  const Splits splits = open(folder_.write("table.csv", bytes_of(table)), options);
  const std::vector<Sample> samples = checked_samples(splits);
  EXPECT_EQ(samples.size(), 20);
  for (const Sample& each : samples) {
    EXPECT_THAT(each.set->values(each.index), ElementsAre(each.stack + 0.5));
    EXPECT_EQ(each.set->group(each.index), fmt::format("a{}", each.stack / 2));
  }
}

TEST_F(TiffPages, EachGoesWithThatPageOfItsMask) {
  for (int i = 0; i < 6; ++i) {
    folder_.write(fmt::format("images/{}.tif", i), stack_of(i, 3));
    folder_.write(fmt::format("masks/{}.tif", i),
                  tiff_file({tiff_page(mask_of(8 + i)), tiff_page(mask_of(16 + i)),
                             tiff_page(mask_of(24 + i))}));
  }
  EXPECT_ERROR(open(folder_.path), "--pages channels|images|first");
  EXPECT_ERROR(open_with(folder_.path, Pages::Channels), "a mask has one page");
  const Splits first = open_with(folder_.path, Pages::First);
  EXPECT_EQ(first.train.size() + first.validation.size(), 6);

  const Splits splits = open_with(folder_.path, Pages::Images);
  const std::vector<Sample> samples = checked_samples(splits);
  EXPECT_EQ(samples.size(), 18);
  for (const Sample& each : samples) {
    EXPECT_TRUE(each.set->mask(each.index) == mask_of(8 * each.page + each.stack));
  }

  for (int i = 0; i < 6; ++i) {
    folder_.write(fmt::format("masks/{}.tif", i), tiff_file({tiff_page(mask_of(16))}));
  }
  EXPECT_ERROR(open_with(folder_.path, Pages::Images), "needs a mask for each page");
  EXPECT_EQ(open_with(folder_.path, Pages::Channels).train.image(0).channels(), 3);
}

TEST_F(TiffPages, BoxesAreOnOneImage) {
  for (int i = 0; i < 6; ++i) {
    folder_.write(fmt::format("images/{}.tif", i), stack_of(i, 3));
    folder_.write(fmt::format("labels/{}.txt", i), bytes_of("0 0.5 0.5 0.5 0.5\n"));
  }
  EXPECT_ERROR(open(folder_.path), "--pages channels|images|first");
  EXPECT_ERROR(open_with(folder_.path, Pages::Images), "does not go with boxes");
  const Dataset train = open_with(folder_.path, Pages::Channels).train;
  EXPECT_EQ(train.image(0).channels(), 3);
  EXPECT_THAT(train.boxes(0), ElementsAre(BoundingBox{2, 2, 6, 6}));
}

}  // namespace
}  // namespace linnet::data
