# A Zephyr module, an ESP-IDF component, or a library for add_subdirectory.
set(sources {{ sources | join(" ") }})

if(COMMAND zephyr_library_named)
  set(library {{ library }})
  zephyr_library_named(${library})
  zephyr_library_sources(${sources})
  zephyr_include_directories(.)
elseif(ESP_PLATFORM)
  idf_component_register(SRCS ${sources} INCLUDE_DIRS .)
  set(library ${COMPONENT_LIB})
  target_link_libraries(${library} PRIVATE m)
else()
  cmake_minimum_required(VERSION 3.16)
  set(library {{ library }})
  project(${library} LANGUAGES C)
  add_library(${library} STATIC ${sources})
  target_include_directories(${library} PUBLIC .)
  target_compile_features(${library} PRIVATE c_std_99)
  target_link_libraries(${library} PRIVATE $<$<C_COMPILER_ID:GNU,Clang>:m>)
endif()

# Even in a debug build, it has to keep up with the microphone.
target_compile_options(${library} PRIVATE "$<$<C_COMPILER_ID:GNU,Clang>:{{ flags | join(";") }}>")
