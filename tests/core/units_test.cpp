#include "core/units.hpp"

#include <gtest/gtest.h>

#include "core/error.hpp"

namespace ringside {
namespace {

TEST(Units, SizesArePowersOf1024HoweverTheyAreTyped) {
  EXPECT_EQ(parse_bytes("0"), 0U);
  EXPECT_EQ(parse_bytes("8"), 8U);
  EXPECT_EQ(parse_bytes("1.5M"), 1'572'864U);
  for (const char* text : {"8G", "8g", "8GB", " 8 GiB ", "8192M"}) {
    EXPECT_EQ(parse_bytes(text), 8'589'934'592U) << text;
  }
}

TEST(Units, WhatIsNoSizeIsRefused) {
  for (const char* text : {"", "M", "-1", "8X", "8MM", "1,5M", "nan", "inf", "1e30", "2000T"}) {
    EXPECT_THROW(parse_bytes(text), InputError) << text;
  }
}

TEST(Units, DurationsHaveUnitsAndALimit) {
  EXPECT_EQ(parse_duration_s("90"), 90);
  EXPECT_EQ(parse_duration_s("10m"), 600);
  EXPECT_EQ(parse_duration_s("1.5 h"), 5400);
  for (const char* text : {"", "-5s", "5 parsecs", "400d"}) {
    EXPECT_THROW(parse_duration_s(text), InputError) << text;
  }
}

TEST(Units, AGigabyteIsABillionBytes) {
  EXPECT_DOUBLE_EQ(rate_GBps(1e9, 1e6), 1);
  EXPECT_DOUBLE_EQ(transfer_us(1e9, 50), 20'000);
}

TEST(Units, FiguresKeepThreeDigitsAndNoExponent) {
  EXPECT_EQ(format_figure(0.047812), "0.0478");
  EXPECT_EQ(format_figure(12.34), "12.3");
  EXPECT_EQ(format_figure(1.8e7), "18000000");
  EXPECT_EQ(format_bytes(512), "512 B");
  EXPECT_EQ(format_bytes(3 * GiB / 2), "1.5 GiB");
  EXPECT_EQ(format_duration(200), "3 min 20 s");
}

}  // namespace
}  // namespace ringside
