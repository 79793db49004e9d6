include(TroupePytest)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
troupe_pytest(${files})
