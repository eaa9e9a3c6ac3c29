find_package(doctest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

# Stands in for what the compiler emits, so that these tests need no compiler.
add_library(fixture_library MODULE fixture/library.cpp)
target_include_directories(fixture_library PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
set_target_properties(fixture_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Shared with the tests of the command line.
add_library(fixture_pair STATIC fixture/pair.cpp fixture/test_main.cpp)
target_include_directories(fixture_pair PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(fixture_pair PRIVATE FIXTURE_LIBRARY="$<TARGET_FILE:fixture_library>")
target_compile_options(fixture_pair PUBLIC -O0)
target_link_libraries(fixture_pair PUBLIC doctest::doctest ingot_runtime_static PRIVATE nlohmann_json::nlohmann_json)
add_dependencies(fixture_pair fixture_library)

file(GLOB sources CONFIGURE_DEPENDS exec/*.cpp os/*.cpp plan/*.cpp)
add_executable(runtime_tests ${sources} c_client.c fixture/heap.cpp)
target_link_libraries(runtime_tests PRIVATE fixture_pair Threads::Threads)
add_test(NAME runtime COMMAND runtime_tests)

# Run by hand, on a compiled pair.
add_executable(runtime_soak EXCLUDE_FROM_ALL soak/soak.cpp)
target_include_directories(runtime_soak PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(runtime_soak PRIVATE ingot_runtime Threads::Threads)

find_package(OpenCL)
if(OpenCL_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS opencl/*.cpp)
  add_executable(opencl_runtime_tests ${sources} fixture/heap.cpp)
  target_compile_definitions(opencl_runtime_tests PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_link_libraries(opencl_runtime_tests PRIVATE fixture_pair OpenCL::OpenCL Threads::Threads ${CMAKE_DL_LIBS})
  add_test(NAME opencl_runtime COMMAND opencl_runtime_tests)
endif()

add_test(NAME runtime_footprint COMMAND ${CMAKE_COMMAND}
  -DLIBRARY=$<TARGET_FILE:ingot_runtime> -DCONFIG=$<CONFIG> -DNM=${CMAKE_NM} -DSTRIP=${CMAKE_STRIP}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/footprint.cmake)
