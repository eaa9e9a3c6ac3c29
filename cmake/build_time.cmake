# ingot_build_quickly(TARGET [HOT PATTERN...]) keeps a cold build short. It precompiles the standard headers, and
# leaves -O2 to the sources that match a pattern: those that loop over weights, tensors or expressions.
function(ingot_build_quickly target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" HOT)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <bit> <cmath> <deque> <functional> <map> <memory> <numeric> <optional> <ranges> <set> <span>
    <stdexcept> <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/core.h>)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  file(GLOB_RECURSE hot CONFIGURE_DEPENDS ${arg_HOT})
  set_property(SOURCE ${hot} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
  # GCC 12 crashes on a header that was precompiled at another level.
  set_property(SOURCE ${hot} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()
