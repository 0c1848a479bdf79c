"""The files and commands that people really bring, run as a new user would run them."""

import pytest
from everyday_cases import cases, check_case


@pytest.mark.parametrize(
    "case", cases("cutting", "files", "fields", "commands", "shell", "python", "reuse")
)
def test_the_result_is_what_a_user_expects(case, tmp_path):
    check_case(case, tmp_path)
