# For a build by pip, which cannot install C++ libraries: gets them all if one is missing. It looks
# for headers, as a package that has been found cannot be replaced by another.

foreach(header fmt/format.h nlohmann/json.hpp CLI/CLI.hpp rapidcheck.h sqlite3.h zip.h
               boost/math/special_functions/polygamma.hpp)
  unset(folder)
  find_path(folder ${header} NO_CACHE)
  if(NOT folder)
    message(STATUS "${header} is missing, so the C++ libraries are installed now")
    set(prefix "${PROJECT_BINARY_DIR}/libraries")
    execute_process(COMMAND bash "${PROJECT_SOURCE_DIR}/setup/libraries.sh" "${prefix}"
                    COMMAND_ERROR_IS_FATAL ANY)
    list(PREPEND CMAKE_PREFIX_PATH "${prefix}")
    break()
  endif()
endforeach()
