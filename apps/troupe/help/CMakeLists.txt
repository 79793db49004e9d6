# The man page, the bash completion and docs/reference/kinds.md, made from the program's own declarations.
add_executable(troupe_describe describe.cpp)
troupe_configure(troupe_describe)
troupe_include(troupe_describe apps USES base job)
target_compile_options(troupe_describe PRIVATE -O0)
target_compile_definitions(troupe_describe PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(troupe_describe PRIVATE troupe_commands)

set(folder "${PROJECT_BINARY_DIR}/manual")
file(MAKE_DIRECTORY "${folder}")
set(pages troupe.1 troupe.bash kinds.md)
foreach(page IN LISTS pages)
  set(template "${CMAKE_CURRENT_SOURCE_DIR}/${page}.in")
  add_custom_command(OUTPUT "${folder}/${page}"
    COMMAND troupe_describe "${template}" "${folder}/${page}"
    DEPENDS troupe_describe "${template}" VERBATIM)
endforeach()
list(TRANSFORM pages PREPEND "${folder}/")
add_custom_target(troupe_manual ALL DEPENDS ${pages})

add_custom_target(update_kinds_page
  COMMAND "${CMAKE_COMMAND}" -E copy "${folder}/kinds.md" "${PROJECT_SOURCE_DIR}/docs/reference/kinds.md"
  VERBATIM)
add_dependencies(update_kinds_page troupe_manual)

install(FILES "${folder}/troupe.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${folder}/troupe.bash" RENAME troupe
  DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
