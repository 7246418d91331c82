// Feeds target.cpp seeded mutations of the logs in a folder, with any compiler.
//
// usage: fuzz_import INPUTS FOLDER

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <random>

#include "core/text.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

std::vector<std::string> logs_in(const char* folder) {
  std::vector<std::string> logs;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::ifstream file(entry.path(), std::ios::binary);
    logs.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  std::sort(logs.begin(), logs.end());
  return logs;
}

std::string spliced_log(const std::vector<std::string>& logs, std::mt19937& random) {
  constexpr std::array pieces{"\n",    "\r",    " ",       "-",    "0", "N/A",
                              "nan",   "inf",   "1e+308",  "\"",   "{", "]",
                              "\x1b[", "\n1: ", " float ", "*",    "#", "[1,0]<stdout>:",
                              "=",     "\xa0",  "-1",      "null", "}", "99999999999999999999"};
  const auto any_log = [&]() -> const std::string& { return logs[random() % logs.size()]; };
  std::string text = any_log();
  for (auto edits = 1 + random() % 8; edits > 0; --edits) {
    const std::size_t at = random() % (text.size() + 1);
    const std::string& other = any_log();
    switch (random() % 4) {
      case 0:
        text.erase(at, 1U << (random() % 11));
        break;
      case 1:
        text.insert(at, pieces.at(random() % pieces.size()));
        break;
      case 2:
        text.insert(at, other, random() % (other.size() + 1), 200);
        break;
      default:
        text.replace(at, 1, 1, static_cast<char>(random()));
    }
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) try {
  const int inputs = argc == 3 ? ringside::parse_number<int>(argv[1]).value_or(0) : 0;
  const auto logs = inputs > 0 ? logs_in(argv[2]) : std::vector<std::string>();
  if (logs.empty()) throw std::runtime_error("usage: fuzz_import INPUTS FOLDER");
  for (int seed = 0; seed < inputs; ++seed) {
    std::mt19937 random(seed);
    const std::string input = spliced_log(logs, random);
    try {
      LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("{}, but not for:\n{}", error.what(), input));
    }
  }
  fmt::print("{} inputs\n", inputs);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
