#include <gtest/gtest.h>
#include <linnet/text.h>

#include <cmath>
#include <limits>

namespace linnet::data {
namespace {

TEST(ParseDouble, ReadsDecimalNumbersToTheNearestDouble) {
  EXPECT_EQ(parse_double("0.1"), 0.1);
  EXPECT_EQ(parse_double("-12"), -12.0);
  EXPECT_EQ(parse_double("010"), 10.0);
  EXPECT_EQ(parse_double(".5"), 0.5);
  EXPECT_EQ(parse_double("5."), 5.0);
  EXPECT_EQ(parse_double("2.5E+3"), 2500.0);
  EXPECT_EQ(parse_double("0e-999"), 0.0);
  EXPECT_EQ(parse_double("5e-324"), std::numeric_limits<double>::denorm_min());
  EXPECT_EQ(parse_double("-inf"), -std::numeric_limits<double>::infinity());
  EXPECT_TRUE(std::isnan(parse_double("nan").value_or(0)));
}

TEST(ParseDouble, ReadsNoFurtherThanTheView) {
  EXPECT_EQ(parse_double(std::string_view("1.25", 3)), 1.2);
}

TEST(ParseDouble, RefusesAllButOneWholeNumberInRange) {
  for (const char* text : {"", "-", ".", "1e", "1,5", "1.5 m", "1.5m", " 1", "\t1", "1 ", "+1",
                           "0x10", "-0X1p3", "1e999", "-1e999", "1e-999"}) {
    EXPECT_FALSE(parse_double(text)) << text;
  }
  EXPECT_FALSE(parse_double(std::string_view("1\0", 2)));
}

}  // namespace
}  // namespace linnet::data
