#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/program.hpp"

namespace ringside::test {

/// Runs a line of bash on the login host of a new lab, with the built `ringside` on PATH.
/// `options` are those of scripts/lab, such as {"--nodes", "6", "--slow", "node3=200"}.
Outcome run_in_lab(const std::vector<std::string>& options, const std::string& line);

/// A fixture whose tests are skipped without root or the lab's tools.
class LabTest : public testing::Test {
 protected:
  void SetUp() override;
};

/// The same, for tests that pass --slurm.
class SlurmLabTest : public testing::Test {
 protected:
  void SetUp() override;
};

}  // namespace ringside::test
