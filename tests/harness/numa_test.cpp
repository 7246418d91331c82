#include "harness/numa.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "support/scratch.hpp"

namespace ringside {
namespace {

/// One of hwloc's objects, on the cores and the NUMA nodes in `mask`.
std::string hwloc_object(const char* type, int index, int mask, const std::string& children = "") {
  return fmt::format(
      R"(<object type="{0}" os_index="{1}" cpuset="{2:#x}" complete_cpuset="{2:#x}" )"
      R"(nodeset="{2:#x}" complete_nodeset="{2:#x}">{3}</object>)",
      type, index, mask, children);
}

/// Two sockets, with a GPU on the second. hwloc only pretends to bind on a machine read from XML.
HostTopology two_sockets() {
  const std::string gpu = R"(<object type="PCIDev" pci_busid="0000:c1:00.0" )"
                          R"(pci_type="0302 [10de:2330] [10de:16c1] a1"/>)";
  std::string sockets;
  for (const int socket : {0, 1}) {
    const int mask = 1 << socket;
    sockets += hwloc_object("Package", socket, mask,
                            hwloc_object("NUMANode", socket, mask) +
                                hwloc_object("PU", socket, mask) + (socket == 1 ? gpu : ""));
  }
  const test::Scratch scratch;
  const std::string file =
      scratch.write("machine.xml", "<topology version=\"2.0\">" +
                                       hwloc_object("Machine", 0, 3, sockets) + "</topology>");
  setenv("HWLOC_XMLFILE", file.c_str(), 1);
  HostTopology topology;
  unsetenv("HWLOC_XMLFILE");
  return topology;
}

TEST(Numa, BindsToTheGpusOwnNode) {
  const HostTopology topology = two_sockets();
  const NumaBinding binding(topology, "0000:c1:00.0");
  EXPECT_EQ(binding.node(), 1);
  EXPECT_EQ(binding.outcome(), "memory and cores");
}

TEST(Numa, DoesNotGuessForAnUnknownGpu) {
  const HostTopology topology = two_sockets();
  const NumaBinding binding(topology, "0000:1a:00.0");
  EXPECT_EQ(binding.node(), std::nullopt);
  EXPECT_EQ(binding.outcome(), "none: the GPU's NUMA node is not known");
}

}  // namespace
}  // namespace ringside
