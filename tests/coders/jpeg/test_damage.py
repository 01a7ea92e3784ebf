import json

from tests.processes import run_python


def test_damaged_jpegs_come_back_and_damaged_payloads_are_refused_under_bounds_checks():
    outcomes = json.loads(run_python("from tests.coders.jpeg.fuzz import fuzz; fuzz(300)", NUMBA_BOUNDSCHECK="1"))
    assert min(outcomes["coded"], outcomes["kept as bytes"], outcomes["refused"]) > 20
