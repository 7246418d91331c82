#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ringside {

inline constexpr std::uint64_t KiB = 1024;
inline constexpr std::uint64_t MiB = KiB * KiB;
inline constexpr std::uint64_t GiB = KiB * MiB;

/// GB/s is 10^9 bytes a second.
constexpr double rate_GBps(double bytes, double time_us) { return bytes / time_us / 1e3; }
constexpr double transfer_us(double bytes, double GBps) { return bytes / GBps / 1e3; }

/// Reads "8", "1.5M" or "4 GiB". K, M, G and T are powers of 1024. Throws InputError.
std::uint64_t parse_bytes(std::string_view text);

/// Reads "90", "90s", "10m", "2h" or "1d". Throws InputError.
double parse_duration_s(std::string_view text);

/// "512 B", "8 MiB", "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);

/// "45 s", "3 min 20 s", "2 h 5 min".
std::string format_duration(double duration_s);

/// Three significant digits or more, and never an exponent: "0.0478", "12.3", "4160".
std::string format_figure(double value);
/// The same for a text table, which shows "-" for what is not known.
std::string figure_cell(std::optional<double> value);

/// The present time, as "2026-01-31T08:15:00Z".
std::string utc_now();

}  // namespace ringside
