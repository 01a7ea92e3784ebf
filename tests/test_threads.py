import os
import threading

import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info

from pcacodec.threads import one_blas_thread


def setting():
    return min(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")


def choose(count):
    """From a thread that ends, as threadpoolctl heeds no other while the one that chose is alive."""
    chooser = threading.Thread(target=lambda: ThreadpoolController().limit(limits=count, user_api="blas"))
    chooser.start()
    chooser.join()


@pytest.fixture(autouse=True)
def three_threads():
    if {library.get("threading_layer") for library in threadpool_info() if library["user_api"] == "blas"} != {
        "pthreads"
    }:
        pytest.skip("this BLAS has no setting for the whole process")
    before = setting()
    choose(3)
    yield
    choose(before)


@pytest.fixture
def another_call():
    """A call under way in another thread, and a function that ends it."""
    entered, leave = threading.Event(), threading.Event()
    thread = threading.Thread(target=one_blas_thread(lambda: (entered.set(), leave.wait())))
    thread.start()
    entered.wait()
    yield (end := lambda: (leave.set(), thread.join()))
    end()


def test_the_setting_comes_back_after_an_error():
    with pytest.raises(KeyError), one_blas_thread:
        assert one_blas_thread(setting)() == setting() == 1
        raise KeyError
    assert setting() == 3


def test_the_last_of_overlapping_calls_puts_it_back(another_call):
    with one_blas_thread:
        another_call()
        assert setting() == 1
    assert setting() == 3


def test_a_choice_made_during_a_call_stands(another_call):
    choose(2)
    another_call()
    assert setting() == 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_call_has_the_users_setting(another_call):
    if not (child := os.fork()):
        os._exit(setting())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
