cmake_minimum_required(VERSION 3.25)
project(holdfast VERSION 0.1.0 LANGUAGES CXX)

option(HOLDFAST_TESTS "Build the C++ tests" ON)
option(HOLDFAST_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${HOLDFAST_WERROR}>:-Werror>
                    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(_GLIBCXX_ASSERTIONS)

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(SQLite3 REQUIRED)
# Only their headers: see base/late_binding.h.
find_package(CURL 7.88 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PostgreSQL 14 REQUIRED)
find_library(cctz cctz REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(inih REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)

# Makes src/<folder> a library. Its headers are reached through a directory that holds nothing else,
# so a folder can include only the folders that it USES.
function(add_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES")
  string(REPLACE "/" "_" name ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})

  set(view ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${view}/${folder} SYMBOLIC)
  target_include_directories(${name} PUBLIC ${view})
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
endfunction()

# Builds a text file into a library, as the std::string_view holdfast::<symbol>.
function(embed library symbol source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  configure_file(src/base/embedded.cpp.in ${symbol}.cpp @ONLY)
  target_sources(${library} PRIVATE ${PROJECT_BINARY_DIR}/${symbol}.cpp)
endfunction()

add_folder(base USES fmt::fmt nlohmann_json::nlohmann_json)
add_folder(pipeline USES base LIBRARIES PkgConfig::yaml ${cctz})
embed(pipeline kSecretsScript src/pipeline/with_secrets.sh)
add_folder(ports USES pipeline)
add_folder(engine USES ports)
add_folder(ledger USES ports LIBRARIES SQLite::SQLite3)
target_include_directories(ledger SYSTEM PRIVATE ${PostgreSQL_INCLUDE_DIRS})
add_folder(locks USES ports)
add_folder(aws USES base LIBRARIES pugixml::pugixml)
add_folder(store USES ports aws)
add_folder(worker USES store)
add_folder(executors/local USES worker)
add_folder(executors/remote USES store)
embed(executors_remote kWorkerScript src/executors/remote/worker.sh)
add_folder(executors/emr USES executors_remote)
add_folder(executors/slurm USES executors_remote)
add_folder(intake USES engine aws)
add_folder(report USES engine locks)
add_folder(cli USES report ledger executors_local executors_emr executors_slurm intake
           LIBRARIES CLI11::CLI11 PkgConfig::inih)
set_source_files_properties(src/cli/command_line.cpp PROPERTIES
                            COMPILE_DEFINITIONS HOLDFAST_VERSION="${PROJECT_VERSION}")

add_executable(holdfast src/cli/main.cpp)
target_link_libraries(holdfast PRIVATE cli)

if(HOLDFAST_TESTS)
  add_subdirectory(tests)
endif()
