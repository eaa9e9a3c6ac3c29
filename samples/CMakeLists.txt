# The samples link the runtime alone, as a deployed program does.
foreach(sample classify_digit run_raw)
  add_executable(${sample} ${sample}.cpp)
  target_link_libraries(${sample} PRIVATE ingot_runtime)
endforeach()
