# The shared runtime exports only its C ABI, and a release build of it is small.
execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${LIBRARY}
  OUTPUT_VARIABLE symbols OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" symbols "${symbols}")
list(FILTER symbols EXCLUDE REGEX "^ingot_")
if(symbols)
  message(FATAL_ERROR "The runtime exports more than its C ABI: ${symbols}")
endif()

execute_process(COMMAND ${STRIP} -o stripped_runtime.so ${LIBRARY} COMMAND_ERROR_IS_FATAL ANY)
file(SIZE stripped_runtime.so bytes)
if(CONFIG STREQUAL "Release" AND bytes GREATER_EQUAL 400000)
  message(FATAL_ERROR "The stripped runtime has ${bytes} bytes; the limit is 400 KB")
endif()
