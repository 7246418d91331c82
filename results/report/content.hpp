#pragma once

#include <string>
#include <vector>

#include "core/run.hpp"
#include "results/report/conclusion.hpp"
#include "results/report/evidence/reproduce.hpp"
#include "results/report/trend/history.hpp"

namespace ringside::report {

struct ResultFile {
  std::string path;
  std::string name;  ///< The shortest end of `path` that tells it from the other files.
  std::vector<Run> runs;
};

/// All that a page or a bundle says.
struct Content {
  std::vector<ResultFile> files;  ///< Of a folder, only the latest night's.
  Conclusion conclusion;
  std::vector<Reproduction> reproductions;
  Trends trends;
  std::string version;
  std::string made_utc;
  bool redacted = false;
};

}  // namespace ringside::report
