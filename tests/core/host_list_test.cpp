#include "core/host_list.hpp"

#include <gmock/gmock.h>

#include "core/error.hpp"

namespace ringside {
namespace {

TEST(HostList, ExpandsAsSlurmDoes) {
  EXPECT_THAT(expand_host_list("a,n[08-10,7]"),
              testing::ElementsAre("a", "n08", "n09", "n10", "n7"));
  EXPECT_THAT(expand_host_list("r[0-1]_b[2-3]"),
              testing::ElementsAre("r0_b2", "r0_b3", "r1_b2", "r1_b3"));
}

TEST(HostList, RefusesAMalformedOrHugeList) {
  for (const char* list : {"n[1-", "n]", "n[3-1]", "n[a]", "n[1-9999]x[1-9999]"}) {
    EXPECT_THROW(expand_host_list(list), InputError) << list;
  }
}

TEST(HostList, CompressesWithoutLosingAName) {
  EXPECT_EQ(compress_host_list({"node7", "node3", "node4", "node3"}), "node[3-4,7]");
  EXPECT_EQ(compress_host_list({}), "");
  const std::vector<std::string> hosts{"n9", "n09", "n10", "n010", "login", "n1-ib", "n2-ib"};
  EXPECT_THAT(expand_host_list(compress_host_list(hosts)),
              testing::UnorderedElementsAreArray(hosts));
}

}  // namespace
}  // namespace ringside
