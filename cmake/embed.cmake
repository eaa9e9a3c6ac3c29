# ingot_embed(TARGET SYMBOL FILE) puts a file into TARGET. SYMBOL is its first byte, and the uint64_t SYMBOL_bytes is
# its length.
function(ingot_embed target symbol file)
  set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.S)
  add_custom_command(OUTPUT ${symbol}.o
    COMMAND ${CMAKE_CXX_COMPILER} -c ${source} -o ${symbol}.o
      -DSTART=${symbol} -DBYTES=${symbol}_bytes "-DPATH=\"${file}\""
    DEPENDS ${source} ${file} VERBATIM)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.o)
endfunction()
