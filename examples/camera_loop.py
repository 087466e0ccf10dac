"""A beam in every slot, from a camera that answers when it can.

    python examples/camera_loop.py model.onnx FOLDER_OF_FRAMES

Replace `capture` with your camera's call, and `steer` with your radio's.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from freshbeam.runtime import Predictor

predictor = Predictor(sys.argv[1], budget=0.2, policy="adaptive")
slot_seconds = predictor.slot_seconds
frames = sorted(Path(sys.argv[2]).glob("*.jpg"), key=lambda path: (len(path.name), path.name))


def capture(slot):
    """A frame and when it was taken. With OpenCV: camera.read()[1][..., ::-1], for RGB."""
    taken = time.monotonic()
    time.sleep(1.5 * slot_seconds)  # a slow link
    return {"camera": frames[slot].read_bytes(), "captured": taken}


def steer(beam):
    print("beam", beam)


with ThreadPoolExecutor(1) as camera:  # on its own thread, so that it never holds up a slot
    request, start = None, time.monotonic()
    for slot in range(len(frames)):
        time.sleep(max(start + slot * slot_seconds - time.monotonic(), 0))
        arrived = {}
        if request and request.done():
            arrived, request = {} if request.exception() else request.result(), None
        choice = predictor.step(time=time.monotonic(), **arrived)
        steer(choice.codebook_beams[0])
        if choice.rejected:
            print("not used:", choice.rejected, file=sys.stderr)
        if choice.sense_next and not request:
            request = camera.submit(capture, slot)
