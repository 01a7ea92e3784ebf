import tracemalloc

from pcacodec.files.spool import Spool


def test_many_pieces_are_not_all_held_in_memory():
    tracemalloc.start()
    try:
        with Spool() as spool:
            spool.writelines(bytes(1 << 20) for _ in range(80))
            assert spool.tell() == 80 << 20 and tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()
