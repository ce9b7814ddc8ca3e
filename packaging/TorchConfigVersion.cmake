# astern stands in for any release up to this one, even for a project that asks for its own with EXACT.
set(PACKAGE_VERSION 2.14.1)
if(NOT PACKAGE_VERSION VERSION_LESS "${PACKAGE_FIND_VERSION}")
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
