# The samples link the runtime alone, as a deployed program does.
foreach(sample classify_digit generate run_raw)
  add_executable(${sample} ${sample}.cpp)
  target_link_libraries(${sample} PRIVATE ingot_runtime)
endforeach()

# These two read sound files.
find_library(INGOT_SNDFILE sndfile)
find_library(INGOT_SAMPLERATE samplerate)
if(INGOT_SNDFILE AND INGOT_SAMPLERATE AND NOT CMAKE_CROSSCOMPILING)
  find_package(nlohmann_json 3.11 REQUIRED)
  foreach(sample find_speech transcribe)
    add_executable(${sample} ${sample}.cpp)
    target_link_libraries(${sample} PRIVATE ingot_runtime ${INGOT_SNDFILE} ${INGOT_SAMPLERATE})
  endforeach()
  target_link_libraries(transcribe PRIVATE nlohmann_json::nlohmann_json)
endif()

# External functions need a header, but no library: an archive for --link, and a shared library for --library.
add_library(hash_table STATIC custom/hash_table.c)
add_library(hash_table_shared MODULE custom/hash_table.c)
foreach(library hash_table hash_table_shared)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
  target_include_directories(${library} SYSTEM PRIVATE ${INGOT_DLPACK_INCLUDE_DIR})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME hash_table POSITION_INDEPENDENT_CODE ON)
endforeach()

# This one has a CUDA kernel of its own, so it needs the toolkit. Ingot does not.
if(NOT CMAKE_CROSSCOMPILING)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  # With PTX for an old GPU and a static CUDA runtime, the program needs only a driver to run.
  add_custom_command(OUTPUT zero_copy.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -arch=compute_75 -ccbin ${CMAKE_CXX_COMPILER} -Xcompiler -fPIE
      -I ${PROJECT_SOURCE_DIR}/runtime/include -Xcompiler -idirafter,${INGOT_DLPACK_INCLUDE_DIR} -MD -MF zero_copy.d
      -c ${CMAKE_CURRENT_SOURCE_DIR}/zero_copy.cu -o zero_copy.o
    DEPENDS zero_copy.cu
    DEPFILE zero_copy.d)
  add_executable(zero_copy zero_copy.o)
  set_target_properties(zero_copy PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(zero_copy PRIVATE ingot_runtime CUDA::cudart_static)
endif()
