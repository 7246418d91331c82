#include "core/encoding.hpp"

#include <gtest/gtest.h>

namespace ringside {
namespace {

using namespace std::string_view_literals;

TEST(Encoding, GivesUtf8WithoutAMark) {
  EXPECT_EQ(as_utf8(""), "");
  EXPECT_EQ(as_utf8("nœud"), "nœud");
  EXPECT_EQ(as_utf8("\xef\xbb\xbfnœud"), "nœud");
  EXPECT_EQ(as_utf8("\xff\xfen\0\x53\x01\xac\x20\x3d\xd8\x00\xde"sv), "nœ€\U0001f600");
  EXPECT_EQ(as_utf8("\xfe\xff\0n\x01\x53"sv), "nœ");
  EXPECT_EQ(as_utf8("n\0o\0"sv), "no");
  EXPECT_EQ(as_utf8("\0n\xd8\x3d\0"sv), "n\ufffd");
}

}  // namespace
}  // namespace ringside
