find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_path(INGOT_ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(INGOT_ZIP_LIBRARY zip REQUIRED)
find_path(INGOT_CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(INGOT_CSV_LIBRARY csv REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp ${CMAKE_CURRENT_SOURCE_DIR}/glibc_compat.cpp)
add_library(ingot_cli STATIC ${sources})
target_include_directories(ingot_cli SYSTEM PRIVATE ${INGOT_ZIP_INCLUDE_DIR} ${INGOT_CSV_INCLUDE_DIR})
# The shared spdlog would need GCC 12's libstdc++. See glibc_compat.cpp.
target_link_libraries(ingot_cli
  PUBLIC ingot_compiler ingot_runtime_static
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog_header_only ${INGOT_ZIP_LIBRARY}
    ${INGOT_CSV_LIBRARY})

ingot_build_quickly(ingot_cli HOT tensors/compare.cpp tensors/convert.cpp tensors/table/csv.cpp
  tensors/table/numerals.cpp running/roofline.cpp)
set_property(SOURCE commands/version.cpp APPEND PROPERTY COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
# It measures the machine, whatever the build type.
set_property(SOURCE running/roofline.cpp APPEND PROPERTY COMPILE_OPTIONS -O2 -ffp-contract=fast)

add_executable(ingot main.cpp glibc_compat.cpp)
target_link_libraries(ingot PRIVATE ingot_cli)
