// Feeds target.cpp seeded mutations of a few valid inputs.
//
// usage: fuzz_diagnosis INPUTS

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <random>
#include <string>

#include "core/text.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

std::string mutated(std::string text, std::mt19937& random) {
  constexpr std::array pieces{"[", "]",  ",",  "-",  "0",  "9", "00", "99999999999999999999",
                              "=", "\"", "\\", "\n", "\r", " ", "#",  " Switches=s0"};
  for (auto edits = 1 + random() % 4; edits > 0; --edits) {
    const std::size_t at = random() % (text.size() + 1);
    switch (random() % 4) {
      case 0:
        text.erase(at, 1 + random() % 3);
        break;
      case 1:
        text.insert(at, pieces.at(random() % pieces.size()));
        break;
      case 2:
        text.insert(at, text.substr(random() % (text.size() + 1), random() % 12));
        break;
      default:
        text.replace(at, 1, 1, static_cast<char>(random()));
    }
  }
  return text;
}

std::string input_for(int number, std::mt19937& random) {
  std::string input(1, static_cast<char>(number % 3));
  if (number % 3 == 0) return input + mutated("a,n[08-11,7],r[0-1]_b[9-10]x,n007", random);
  if (number % 3 == 1) {
    return input + mutated(
                       "SwitchName=s0 Nodes=n[0-3] # a\nSwitchName=s1 Nodes=\"n4\" LinkSpeed=1\n"
                       "SwitchName=top \\\n Switches=s[0-1]\nBlockName=b Nodes=m1\n",
                       random);
  }
  for (auto bytes = random() % 600; bytes > 0; --bytes) input += static_cast<char>(random());
  return input;
}

}  // namespace

int main(int argc, char** argv) try {
  const int inputs = argc == 2 ? ringside::parse_number<int>(argv[1]).value_or(0) : 0;
  if (inputs <= 0) throw std::runtime_error("usage: fuzz_diagnosis INPUTS");
  for (int number = 0; number < inputs; ++number) {
    std::mt19937 random(number);
    const std::string input = input_for(number, random);
    try {
      LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    } catch (const std::exception& error) {
      throw std::runtime_error(
          fmt::format("input {}, {}: {}", number, ringside::printable(input), error.what()));
    }
  }
  fmt::print("{} inputs\n", inputs);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
