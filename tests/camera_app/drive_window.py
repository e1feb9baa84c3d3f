"""Run under an X server by test_window.py. It works the app's window, and checks what the server shows."""

import contextlib
import sys
import threading
import time
from pathlib import Path

import glfw
import numpy as np
from camera_app.rig import HEIGHT, PATIENCE, SIZE, WIDTH, Moving, looks_like, number_of, read_screen, write_models
from PIL import ImageGrab

from examples.camera_app.activity import Activity
from examples.camera_app.renderer import Renderer
from examples.camera_app.window import Window
from support.gl_state import count_objects

BAR = 20


class Watched(Window):
    """Checks every frame that it shows."""

    def __init__(self):
        self.numbers, self.last, self.is_resizing, self.swaps = [], None, False, 0
        super().__init__(SIZE)

    def swap(self):
        self.last, self.swaps = read_screen(self.size), self.swaps + 1
        if not self.is_resizing:
            left = (self.size[0] - WIDTH) // 2
            self.numbers.append(number_of(self.last[:, left : left + WIDTH]))
        super().swap()


def run_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert activity.step() and time.monotonic() < deadline


def see_frames(count=4):
    start = len(window.numbers)
    run_until(lambda: len(set(window.numbers[start:]) - {None}) >= count)


def press(key):
    callback = glfw.set_key_callback(window.handle, None)
    glfw.set_key_callback(window.handle, callback)
    for action in glfw.PRESS, glfw.RELEASE:
        callback(window.handle, key, glfw.get_key_scancode(key), action, 0)
    return activity.step()


def census():
    with window.current():
        return count_objects(), threading.active_count()


def is_on_screen():
    left, top = glfw.get_window_pos(window.handle)
    return looks_like(np.array(ImageGrab.grab((left, top, left + window.size[0], top + HEIGHT))), window.last)


renderer = Renderer(Moving(), write_models(Path(sys.argv[1])))
with contextlib.closing(Watched()) as window:
    empty = census()
    with Activity(window, renderer) as activity:
        see_frames()
        press(glfw.KEY_Z)
        run_until(lambda: " 0 bytes" not in renderer.status())
        see_frames()

        press(glfw.KEY_P)
        assert activity.is_paused and census() == empty
        run_until(is_on_screen)
        press(glfw.KEY_P)
        see_frames()

        press(glfw.KEY_X)
        see_frames()

        window.is_resizing = True
        glfw.set_window_size(window.handle, WIDTH + 2 * BAR, HEIGHT)
        run_until(lambda: window.size != SIZE)
        drawn = window.swaps
        run_until(lambda: window.swaps > drawn + 3)  # the driver's buffers follow a swap later
        window.is_resizing = False
        see_frames()
        assert not window.last[:, :BAR, :3].any() and not window.last[:, -BAR:, :3].any()

        assert not press(glfw.KEY_ESCAPE)
    assert census() == empty
print("all seen")
