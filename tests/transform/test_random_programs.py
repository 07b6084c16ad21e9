import pytest
from support.random_programs import check_program


@pytest.mark.parametrize("seed", range(36))
def test_forward_mode_reverse_mode_and_finite_differences_agree(seed):
    assert check_program(seed)
