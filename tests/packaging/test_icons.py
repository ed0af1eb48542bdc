import pytest
from PIL import Image

from program.icons import write_icon


@pytest.mark.parametrize("name", ["triage.ico", "triage.icns"])
def test_icon_is_high_resolution_with_transparent_corners(name, tmp_path):
    with Image.open(write_icon(tmp_path / name)) as icon:
        alpha = icon.convert("RGBA").getchannel("A")
    assert alpha.width >= 256
    assert alpha.getpixel((0, 0)) == 0
    assert alpha.getpixel((alpha.width // 2, alpha.height // 2)) == 255
