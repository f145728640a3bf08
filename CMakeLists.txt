cmake_minimum_required(VERSION 3.20)
project(mesa_vision)

option(EDITABLE "Leave the Python sources, launch and config in the checkout (make setup)" OFF)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(action_msgs REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} msg/*)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES action_msgs builtin_interfaces geometry_msgs std_msgs)
# `ros2 interface show` looks for a service or an action in a folder of that name.
foreach(kind action srv)
  file(GLOB definitions msg/*.${kind})
  install(FILES ${definitions} DESTINATION share/${PROJECT_NAME}/${kind})
endforeach()

set(prefix "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}")
file(GLOB shared CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} launch/*.py config/*)
foreach(file ${shared})
  set(source "${PROJECT_SOURCE_DIR}/${file}")
  # Fast DDS 3, which came with Kilted, renamed a setting, and rejects a file with the old name.
  if(file STREQUAL "config/fastdds.xml" AND ament_cmake_VERSION VERSION_GREATER_EQUAL 2.7)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    file(READ "${source}" profile)
    string(REPLACE heartbeatPeriod heartbeat_period profile "${profile}")
    set(source "${PROJECT_BINARY_DIR}/${file}")
    file(WRITE "${source}" "${profile}")
  endif()
  get_filename_component(folder "share/${PROJECT_NAME}/${file}" DIRECTORY)
  if(EDITABLE)
    # `ros2 launch` follows links to files, but not to folders.
    install(CODE "file(MAKE_DIRECTORY \"${prefix}/${folder}\")
      file(CREATE_LINK \"${source}\" \"${prefix}/share/${PROJECT_NAME}/${file}\" SYMBOLIC)")
  else()
    install(FILES "${source}" DESTINATION ${folder})
  endif()
endforeach()

# Executables run the Python that ran the build, so they see its virtual environment.
function(install_executable name module destination)
  set(script "${PROJECT_BINARY_DIR}/executables/${name}")
  file(WRITE "${script}" "#!${Python3_EXECUTABLE}
try:
    from ${PROJECT_NAME}.${module} import main
except KeyboardInterrupt:
    raise SystemExit(130) from None
if __name__ == '__main__':
    raise SystemExit(main())
")
  file(CHMOD "${script}" PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS "${script}" DESTINATION ${destination})
endfunction()
foreach(node density_counter place_classifier replay room_mapper trainer vision)
  install_executable(${node} nodes.${node} lib/${PROJECT_NAME})
endforeach()
if(NOT EDITABLE)
  install_executable(mesa-vision cli.main bin)
endif()

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(tests test TIMEOUT 1800 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# rosidl installs a Python package of our name with an empty __init__.py, which must give way.
# Since Lyrical it does so in ament_package(), so this comes last.
set(package "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}")
install(CODE "file(REMOVE \"${prefix}/${package}/__init__.py\")")
if(EDITABLE)
  # pip's record of the package stands; rosidl's would hide it.
  install(CODE "file(GLOB records \"${prefix}/${package}-*.egg-info\")
    file(REMOVE_RECURSE \${records})")
else()
  # As CODE, so that it follows the removal under --symlink-install too.
  install(CODE "file(INSTALL \"${PROJECT_SOURCE_DIR}/${PROJECT_NAME}/__init__.py\"
    DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${package}\")")
  install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${package} PATTERN "__pycache__" EXCLUDE)
endif()
