import random

import pytest

from tasktree.dispatch.batches.attempt import Output
from tasktree.store import logs
from tasktree.store.logs import KEPT
from tasktree.text.secrets import Secrets


def save(store, output):
    with store.write() as tx:
        logs.add(tx, output.unsaved())
    output.saved()


def read(store, position=0):
    with store.read() as tx:
        return logs.read(tx, 1, position)


@pytest.mark.parametrize("save_chance", [0, 0.02, 0.5])
@pytest.mark.parametrize("size", [100, 2 * KEPT, 2 * KEPT + 1, 5 * KEPT + 17])
@pytest.mark.slow
def test_a_log_keeps_its_first_and_last_mebibyte(store, size, save_chance):
    chance = random.Random(size)
    whole, output = chance.randbytes(size), Output(1, 0, Secrets([]))
    for start in range(0, size, 60_000):
        output.add(whole[start : start + 60_000])
        if chance.random() < save_chance:
            save(store, output)
    save(store, output)
    note = f"\n[... {size - 2 * KEPT:,} bytes left out ...]\n".encode()
    assert read(store) == (whole if size <= 2 * KEPT else whole[:KEPT] + note + whole[-KEPT:], size)


def test_a_follower_gets_each_byte_once_though_a_commit_is_repeated(store):
    output = Output(1, 0, Secrets([]))
    output.add(b"one ")
    with store.write() as tx:
        logs.add(tx, output.unsaved())
    assert read(store) == (b"one ", 4)
    output.add(b"two")
    save(store, output)
    assert read(store, 4) == (b"two", 7)
    assert read(store) == (b"one two", 7)


def test_a_secret_is_hidden_wherever_the_stream_is_cut():
    text = b"the password is hunter22, not hunt"
    for cut in range(len(text)):
        output = Output(1, 0, Secrets(["hunter22"]))
        output.add(text[:cut])
        output.add(text[cut:])
        output.close()
        assert output.unsaved()[0].data == b"the password is [secret], not hunt"
