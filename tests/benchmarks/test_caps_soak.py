import pytest

from benchmarks.caps_soak import FAULTS, soak


@pytest.mark.parametrize("store_url", ["sqlite", "postgresql"], indirect=True)
def test_racing_processes_that_get_killed_pass_no_cap_and_lose_no_notice(store_url, tmp_path):
    counts = soak(store_url, tmp_path, rounds=20, processes=4)
    assert {fault: counts[fault] for fault in FAULTS} == dict.fromkeys(FAULTS, 0)
    assert all(counts[seen] for seen in ("kills", "REFUSED", "SUCCEEDED", "notices needed"))
