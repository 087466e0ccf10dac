"""From a recording to a served beam. Give a scenario folder, or none to simulate one."""

import sys
import tempfile
from pathlib import Path

import freshbeam
from freshbeam.runtime import Predictor

with tempfile.TemporaryDirectory() as folder:
    data = sys.argv[1] if len(sys.argv) > 1 else freshbeam.simulate(Path(folder, "street"), 1000)
    recording = freshbeam.load(data)
    model = freshbeam.train(recording, sensor="gps", beams=32)
    for result in freshbeam.evaluate(model, recording, budget=[0.05, 0.1, 1]):
        print("budget {budget}: top-1 {top1:.2f}, {power_loss_db:.2f} dB lost".format_map(result))

    predictor = Predictor(freshbeam.export(model, Path(folder, "model.onnx")))
    print("with a fix:", predictor.step(gps=recording.observations["gps"][0]).beams)
    print("a slot later:", predictor.step().beams)
