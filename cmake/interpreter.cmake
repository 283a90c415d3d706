# Sets METATOKEN_PYTHON, the interpreter that the executables run.
#
# rosdep has no keys for llama.cpp's bindings and several other dependencies. If ROS's Python lacks
# them, they go in an environment inside the install space, and the system's packages stay as they are.

execute_process(
  COMMAND "${Python3_EXECUTABLE}" -B "${PROJECT_SOURCE_DIR}/cmake/dependencies.py"
  RESULT_VARIABLE failure
  OUTPUT_VARIABLE requirements)
if(failure)
  message(FATAL_ERROR "Cannot tell which Python packages are missing")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
if(requirements STREQUAL "")
  set(METATOKEN_PYTHON "${Python3_EXECUTABLE}")
  return()
endif()

set(environment "${CMAKE_INSTALL_PREFIX}/opt/${PROJECT_NAME}")
set(METATOKEN_PYTHON "${environment}/bin/python")
set(prepare "${Python3_EXECUTABLE}" -m venv --system-site-packages "${environment}")

# An environment cannot see the packages of another, so the user's own is used as it is.
execute_process(
  COMMAND "${Python3_EXECUTABLE}" -c "import sys; sys.exit(sys.prefix != sys.base_prefix)"
  RESULT_VARIABLE is_virtual)
if(is_virtual)
  set(METATOKEN_PYTHON "${Python3_EXECUTABLE}")
  set(prepare "${CMAKE_COMMAND}" -E make_directory "${environment}")
endif()

set(stamp "${environment}/dependencies.stamp")
file(WRITE "${PROJECT_BINARY_DIR}/requirements.txt" "${requirements}")
add_custom_command(
  OUTPUT "${stamp}"
  COMMAND ${prepare}
  # Ubuntu 22.04's pip lets the system's old packages into what should be an isolated build.
  COMMAND "${METATOKEN_PYTHON}" -m pip install --quiet "pip>=24"
  COMMAND "${METATOKEN_PYTHON}" -m pip install --quiet -r "${PROJECT_BINARY_DIR}/requirements.txt"
  COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
  DEPENDS "${PROJECT_SOURCE_DIR}/pyproject.toml"
  COMMENT "Installing Python dependencies; compiling llama.cpp takes several minutes"
  VERBATIM)
add_custom_target(python_dependencies ALL DEPENDS "${stamp}")
