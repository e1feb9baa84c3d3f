"""Slow models, keys, pauses and lost contexts."""

import threading
from dataclasses import replace

import pytest
from camera_app import rig
from camera_app.rig import Fed, Moving, Screen, number_of, wait_until

import glinfer
from examples.camera_app import AppError
from examples.camera_app.activity import Activity
from examples.camera_app.renderer import Renderer


def wait_for_frames(activity, shown, count=3):
    """Until that many different frames have been drawn from now on, each under its own mask."""
    start = len(shown)
    wait_until(activity, lambda: len(set(map(number_of, shown[start:])) - {None}) >= count)


def test_a_slow_model_drops_frames_and_drawing_goes_on(tmp_path):
    """The gate is an op for the CPU, so the model runs through the host."""
    source, screen, rig.permits = Fed(), Screen(), threading.Semaphore(1)
    shown, settings = screen.shown, replace(rig.write_models(tmp_path, gated=True), zero_copy=False)

    def deliver(n):
        source.numbers.put(n)
        wait_until(activity, lambda: source.reads == n + 2)
        for _ in range(2):  # the first may have begun before the frame came
            drawn = len(shown)
            activity.on_event("redraw")
            wait_until(activity, lambda drawn=drawn: len(shown) > drawn)

    with Activity(screen, Renderer(source, settings)) as activity:
        try:
            deliver(0)
            wait_until(activity, lambda: number_of(shown[-1]) == 0)
            start = len(shown)
            for n in range(1, 10):
                deliver(n)
            assert set(map(number_of, shown[start:])) == {0}
            rig.permits.release(2)
            wait_until(activity, lambda: number_of(shown[-1]) == 9)
        finally:
            source.numbers.put(None)
            rig.permits.release(100)
    assert list(dict.fromkeys(map(number_of, shown[start:]))) == [0, 1, 9]


def test_the_render_thread_never_waits_for_a_fence(settings, monkeypatch):
    waiters, wait = set(), glinfer.Fence.wait
    monkeypatch.setattr(
        glinfer.Fence, "wait", lambda fence: waiters.add(threading.current_thread().name) or wait(fence)
    )
    assert list(map(number_of, rig.record(settings, 3)[0])) == [0, 1, 2]
    assert waiters == {"camera_0", "inference_0"}


def test_masks_keep_to_their_frames_while_the_path_is_switched(settings):
    screen = Screen()
    with Activity(screen, Renderer(Moving(), settings)) as activity:
        for _ in range(4):
            wait_for_frames(activity, screen.shown, 6)
            activity.on_event("z")


def test_keys_change_the_settings(settings):
    renderer = Renderer(Moving(), settings)
    activity = Activity(Screen(), renderer)
    for key in "zfb?":
        activity.on_event(key)
    assert renderer.settings == replace(settings, background="keep", faces=True, zero_copy=False)
    activity.on_event("b")
    assert renderer.settings.background == "blur"


@pytest.fixture
def census(monkeypatch):
    """Counts shared contexts and threads. drive_window.py counts GL objects, in a context that lasts."""
    contexts = set()
    share, close = glinfer.Context.shared, glinfer.Context.close

    def shared(parent):
        contexts.add(context := share(parent))
        return context

    monkeypatch.setattr(glinfer.Context, "shared", shared)
    monkeypatch.setattr(glinfer.Context, "close", lambda context: contexts.discard(context) or close(context))

    def count():
        ours = [each for each in threading.enumerate() if each.name.startswith(("camera", "inference", "render"))]
        return len(contexts) + len(ours)

    return count


@pytest.mark.parametrize("events", [["p", "p"], ["hidden", "shown"], ["x"]], ids="-".join)
def test_pauses_and_losses_rebuild_everything_and_leak_nothing(census, settings, events):
    screen = Screen()
    with Activity(screen, Renderer(Moving(), settings)) as activity:
        wait_for_frames(activity, screen.shown)
        for event in events:
            assert census() == (0 if activity.is_paused else 5)
            activity.on_event(event)
        wait_for_frames(activity, screen.shown)
    assert census() == 0


def test_a_pause_before_the_models_have_loaded_leaks_nothing(census, settings):
    with Activity(Screen(), Renderer(Moving(), settings, every_frame=True)):
        pass
    assert census() == 0


class Unplugged(Moving):
    def read(self):
        raise AppError("unplugged")


def test_a_failure_on_the_camera_thread_reaches_the_main_one(census, settings):
    with pytest.raises(AppError, match="unplugged"), Activity(Screen(), Renderer(Unplugged(), settings)) as activity:
        wait_until(activity, lambda: not activity.step())
    assert census() == 0
