find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
find_path(INGOT_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_path(INGOT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(INGOT_RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

# text/ goes into models' libraries, and is built with the compiler.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS devices/*.cpp exec/*.cpp os/*.cpp plan/*.cpp)
add_library(ingot_runtime_objects OBJECT ${sources})
target_include_directories(ingot_runtime_objects PRIVATE include ${PROJECT_SOURCE_DIR})
target_include_directories(ingot_runtime_objects SYSTEM PRIVATE
  ${INGOT_DLPACK_INCLUDE_DIR} ${INGOT_RAPIDJSON_INCLUDE_DIR} ${INGOT_XXHASH_INCLUDE_DIR})
target_link_libraries(ingot_runtime_objects PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(ingot_runtime_objects PRIVATE -ffunction-sections -fdata-sections)
set_target_properties(ingot_runtime_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)

# These run once, at load, so their size counts for more than their speed.
set_property(SOURCE exec/context.cpp exec/model.cpp exec/workspace.cpp exec/external/externals.cpp
  plan/interface_reader.cpp plan/plan.cpp plan/port_table.cpp plan/shared_library.cpp plan/state_reader.cpp
  os/file.cpp os/process.cpp
  devices/gpu_model.cpp devices/cuda/device.cpp devices/cuda/gpu_context.cpp
  devices/opencl/device.cpp devices/opencl/program.cpp
  APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

# Few models need these, and what they do in a run is little beside its copies.
set_property(SOURCE exec/ports/arguments.cpp exec/ports/sequences.cpp exec/states/state.cpp
  exec/states/states.cpp exec/ports/state_ports.cpp
  APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

# These read all of the weights at each load, whatever the build type.
set_property(SOURCE plan/checksum/xxh3.cpp plan/checksum/xxh3_avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -O2)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_property(SOURCE plan/checksum/xxh3_avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx2)
endif()

add_library(ingot_runtime SHARED $<TARGET_OBJECTS:ingot_runtime_objects>)
add_library(ingot_runtime_static STATIC $<TARGET_OBJECTS:ingot_runtime_objects>)
foreach(name runtime runtime_static)
  set(library ingot_${name})
  add_library(Ingot::${name} ALIAS ${library})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_include_directories(${library} SYSTEM INTERFACE $<BUILD_INTERFACE:${INGOT_DLPACK_INCLUDE_DIR}>)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ingot_runtime EXPORT_NAME ${name})
endforeach()
# A C compiler links neither of these by itself.
target_link_libraries(ingot_runtime_static INTERFACE $<$<LINK_LANGUAGE:C>:stdc++> $<$<LINK_LANGUAGE:C>:m>)
# Additions to the C ABI keep the number. It changes only if a program that is already linked would break.
set_target_properties(ingot_runtime PROPERTIES SOVERSION 1)

# Hidden visibility alone would still export the standard library's template instances.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ingot_runtime PRIVATE LINKER:--version-script=${exports} LINKER:--gc-sections)
set_target_properties(ingot_runtime PROPERTIES LINK_DEPENDS ${exports})
