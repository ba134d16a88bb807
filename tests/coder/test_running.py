import threading
from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf

from icdkeras.coder.running import BATCHES_WORTH_A_GRAPH, OnTexts


def in_graph(texts):
    return tf.constant(not tf.executing_eagerly())


def test_a_graph_is_built_once_enough_calls_have_come_or_are_expected():
    run = OnTexts(in_graph)
    ways = [bool(run(["a"])) for _ in range(BATCHES_WORTH_A_GRAPH + 2)]
    assert ways == [False] * BATCHES_WORTH_A_GRAPH + [True] * 2
    assert not OnTexts(in_graph).expect(BATCHES_WORTH_A_GRAPH)(["a"])
    assert OnTexts(in_graph).expect(BATCHES_WORTH_A_GRAPH + 1)(["a"])


def test_no_call_waits_for_another_threads_graph():
    tracing, answered = threading.Event(), threading.Event()

    def slow_to_trace(texts):
        if not tf.executing_eagerly():
            tracing.set()
            assert answered.wait(60)
        return in_graph(texts)

    run = OnTexts(slow_to_trace).expect()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(run, ["a"])
        assert tracing.wait(60)
        assert not run(["b"])
        answered.set()
    assert first.result()
    assert run(["c"])


def test_only_the_coders_ops_go_without_stack_traces():
    ours = OnTexts(in_graph).trace().graph.get_operations()
    others = tf.function(in_graph).get_concrete_function(None).graph.get_operations()
    assert not any(op.traceback for op in ours)
    assert all(op.traceback for op in others)
