"""The sample app. Its renderer runs on the desktop's GL, and the rest is only compiled, dexed and packaged."""

import os
import re
import sys

import numpy as np
from PIL import Image

from support.android import ANDROID
from support.commands import ROOT, call, save
from support.gl_objects import make_texture, read_texture


def test_the_renderer_draws_what_python_does_through_a_pause_and_lost_contexts(java, es, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import assets
    import landmarks

    call(sys.executable, ANDROID / "sample/save_plan.py", tmp_path / "face.glplan", PYTHONPATH=ROOT / "examples")
    upright = np.asarray(Image.open(assets.portrait()).convert("RGBA").resize((480, 640), box=(40, 0, 424, 512)))
    save(tmp_path / "sensor.rgba", np.rot90(upright).tobytes())
    java("org.glinfer.sample.DriveRenderer", cwd=tmp_path)

    def screen(name):
        return np.fromfile(tmp_path / f"{name}.rgba", np.uint8).reshape(640, 600, 4)[::-1, :, :3].astype(int)

    expected = []
    with landmarks.make_pipeline("face") as pipeline:
        frame, picture = make_texture("RGBA8", upright), make_texture("RGBA8", upright)
        for _ in range(2):
            assert np.asarray(pipeline(frame, out=picture)["count"])
            expected.append(np.pad(read_texture(picture, "RGBA8").reshape(640, 480, 4)[..., :3], [[0], [60], [0]]))
    detected, tracked = expected

    for name in ("waiting", "waiting again", "no plan"):
        assert not screen(name).any()
    # The second frame is cropped where the first found the face, so only a tracker that kept its state matches it.
    for name, wanted, other in (("first", detected, tracked), ("resumed", tracked, detected)):
        assert np.abs(screen(name) - wanted).max() <= 1 < np.abs(screen(name) - other).max()
    for name in ("restarted", "recovered"):
        np.testing.assert_array_equal(screen(name), screen("first"))
    np.testing.assert_array_equal(screen("mirrored"), screen("resumed")[:, ::-1])
    assert list(tmp_path.glob("cache/*.glcache"))


def test_it_dexes_and_its_manifest_starts_its_activity(app_classes, tmp_path):
    dex, apk = tmp_path / "classes.dex", tmp_path / "sample.apk"
    dx = "java", "-cp", os.environ["DX_JAR"], "com.android.dx.command.Main"
    assert call(*dx, "--dex", "--min-sdk-version=21", f"--output={dex}", app_classes) == ""
    classes = re.findall(r"Class descriptor *: 'L(.*);'", call("dexdump", dex))  # which verifies the file first
    assert len(classes) == len(list(app_classes.rglob("*.class")))

    # Gradle writes the module's namespace into the manifest in this way.
    (namespace,) = re.findall(r"namespace = '(.*)'", (ANDROID / "sample/build.gradle").read_text())
    manifest = (ANDROID / "sample/src/main/AndroidManifest.xml").read_text()
    manifest = manifest.replace("<manifest ", f'<manifest package="{namespace}" ')
    save(tmp_path / "AndroidManifest.xml", manifest.encode())
    resources = "/usr/share/android-framework-res/framework-res.apk"
    call("aapt", "package", "-M", tmp_path / "AndroidManifest.xml", "-I", resources, "-F", apk)
    summary = call("aapt", "dump", "badging", apk)
    (activity,) = re.findall(r"launchable-activity: name='(.*?)'", summary)
    assert activity.replace(".", "/") in classes
    assert "android.permission.CAMERA" in summary and "uses-gl-es: '0x30001'" in summary
