include(TroupePytest)

troupe_pytest(test_released_files.py)
