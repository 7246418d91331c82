# Compiles a text file into `target` as `extern const std::string_view ringside::embedded::<name>`,
# so that the installed program needs no data files.
function(ringside_embed target name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [=[#include <string_view>
namespace ringside::embedded {
extern const std::string_view @name@;
const std::string_view @name@ = R"embedded(@text@)embedded";
}
]=])
  target_sources(${target} PRIVATE ${source})
endfunction()
