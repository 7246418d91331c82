#include "core/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>

#include "core/text.hpp"

namespace ringside {
namespace {

// mpirun passes its job keys and addresses as OMPI_MCA_ variables too, so of those only the
// frameworks that tune communication are listed.
constexpr std::array allowed_prefixes{"NCCL_",
                                      "RCCL_",
                                      "UCX_",
                                      "CUDA_",
                                      "FI_PROVIDER",
                                      "FI_EFA_",
                                      "OMPI_MCA_btl",
                                      "OMPI_MCA_coll",
                                      "OMPI_MCA_mtl",
                                      "OMPI_MCA_osc",
                                      "OMPI_MCA_pml",
                                      "OMPI_MCA_mpi_cuda",
                                      "OMPI_MCA_mpi_leave_pinned",
                                      "OMPI_MCA_mpi_yield_when_idle",
                                      "OMPI_MCA_hwloc_base_binding_policy"};

constexpr std::array refused_words{"key",        "token", "secret", "passw",   "passphrase",
                                   "credential", "auth",  "cookie", "comm_id", "_uri"};

}  // namespace

bool is_recorded_setting(std::string_view name) {
  if (name == "NCCL_IB_PKEY") return true;  // A partition's index, not a secret.
  const std::string lower = lower_case(name);
  return std::any_of(allowed_prefixes.begin(), allowed_prefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); }) &&
         std::none_of(refused_words.begin(), refused_words.end(),
                      [&](const char* word) { return lower.find(word) != std::string::npos; });
}

TextByName recorded_settings() {
  TextByName settings;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != std::string_view::npos && is_recorded_setting(text.substr(0, equals))) {
      settings.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return settings;
}

}  // namespace ringside
