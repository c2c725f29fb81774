cmake_minimum_required(VERSION 3.19...4.0)
project(tfrio LANGUAGES CXX)

option(TFRIO_PYTHON "Build the extension module" ON)
option(TFRIO_TESTS "Build the core's tests (needs doctest)" OFF)
option(TFRIO_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)
option(TFRIO_LIBJPEG "Use libjpeg-turbo where it is found, and not Pillow" ON)
option(TFRIO_WERROR "Treat warnings as errors" OFF)
set(TFRIO_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# There is no -march here: each kernel names the instructions it needs and is chosen at run time.
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${TFRIO_WERROR}>:-Werror>)
if(TFRIO_SANITIZE)
  add_compile_options(-fsanitize=${TFRIO_SANITIZE} -fno-sanitize-recover=all -g1)
  if(TFRIO_SANITIZE MATCHES address)
    add_compile_definitions(TFRIO_ASAN)
  endif()
  add_link_options(-fsanitize=${TFRIO_SANITIZE})
endif()
if(TFRIO_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
file(GLOB core_sources CONFIGURE_DEPENDS
  cpp/base/*.cpp cpp/crc32c/*.cpp cpp/wire/*.cpp cpp/record/*.cpp cpp/example/*.cpp
  cpp/pool/*.cpp cpp/pipeline/*.cpp cpp/image/resize*.cpp)
add_library(tfrio_core STATIC ${core_sources})
target_include_directories(tfrio_core PUBLIC cpp)
target_link_libraries(tfrio_core PUBLIC Threads::Threads)

if(TFRIO_LIBJPEG)
  find_package(JPEG)
endif()
if(JPEG_FOUND)
  # Other libjpegs cannot decode a crop, and older versions crash on some crops.
  include(CheckSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES JPEG::JPEG)
  check_source_compiles(CXX [[
    #include <cstdio>
    #include <jpeglib.h>
    static_assert(LIBJPEG_TURBO_VERSION_NUMBER >= 2001000);
    int main() { return jpeg_skip_scanlines(nullptr, 0); }
  ]] HAS_LIBJPEG_TURBO)
endif()
if(JPEG_FOUND AND HAS_LIBJPEG_TURBO)
  target_sources(tfrio_core PRIVATE cpp/image/libjpeg.cpp)
  target_link_libraries(tfrio_core PRIVATE JPEG::JPEG)
else()
  message(STATUS "Building without libjpeg-turbo 2.1 or later: Pillow will decode JPEG")
  target_sources(tfrio_core PRIVATE cpp/image/no_libjpeg.cpp)
endif()

if(TFRIO_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  # The raw slots in bindings/python.h rely on pybind11's internals, so a newer one needs testing.
  find_package(pybind11 3.0.2...<3.2 CONFIG REQUIRED)
  find_package(ZLIB REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE tfrio_core Python::NumPy ZLIB::ZLIB)
  # Nearly all of a binding's compile time goes to pybind11's headers, so they are compiled once.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  install(TARGETS _core DESTINATION tfrio)
endif()

if(TFRIO_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
if(TFRIO_FUZZ)
  add_subdirectory(cpp/fuzz)
endif()
