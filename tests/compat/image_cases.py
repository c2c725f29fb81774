"""Calls each image function under both imports, and lists the results that differ."""

import io
import itertools

import numpy as np
from PIL import Image

import tfrio
import tfrio.compat

METHODS = ["bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian"]
METHODS += ["mitchellcubic"]
DTYPES = ["uint8", "uint16", "int8", "int16", "int32", "float16", "float32", "float64"]
RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (19, 26, 4), np.uint8)


def saved(format, mode, **options):
    file = io.BytesIO()
    image = Image.fromarray(PIXELS if "A" in mode else PIXELS[..., :3])
    image.convert(mode).save(file, format, **options)
    return file.getvalue()


def encoded_images():
    for mode in ("L", "RGB", "CMYK"):
        yield f"JPEG {mode}", saved("JPEG", mode)
    yield "JPEG progressive", saved("JPEG", "RGB", progressive=True, subsampling=0)
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        yield f"PNG {mode}", saved("PNG", mode)
    for channels in (1, 3):
        deep = PIXELS[..., :channels].astype(np.uint16) * 255
        yield f"PNG of 16 bits, {channels}", tfrio.image.encode(deep)
    yield "BMP", saved("BMP", "RGB")
    yield "GIF", saved("GIF", "P")
    more = [Image.fromarray(PIXELS[::-1, :, 1:]).convert("P")]
    yield "GIF animation", saved("GIF", "P", save_all=True, append_images=more)
    yield "cut PNG", saved("PNG", "RGB")[:-40]
    yield "cut JPEG", saved("JPEG", "RGB")[:-40]
    yield "text", b"no image"


def codec_cases():
    # Without libjpeg, Pillow decodes, and it has only the accurate DCT.
    has_fast_dct = tfrio.kernels()["jpeg"] != "pillow"
    for name, data in encoded_images():
        yield "is_jpeg", name, (data,), {}, 0
        yield "extract_jpeg_shape", name, (data,), {}, 0
        if name.startswith("JPEG"):
            for ratio in (1, 2, 8):
                options = {"dct_method": "INTEGER_ACCURATE", "ratio": ratio}
                yield "decode_jpeg", name, (data,), options, 0
            if not has_fast_dct:
                continue
            yield "decode_jpeg", name, (data,), {"fancy_upscaling": False}, 0
        # Left out: what only TensorFlow refuses, and where its pixels are wrong, as they are for
        # the alpha of a 1-bit PNG, and for 8 bits read as one channel of 16.
        counts = {"BMP": [], "JPEG CMYK": [0, 3], "PNG 1": [0, 1, 3]}
        for channels in counts.get(name, [0, 1, 3, 4] if "PNG" in name else [0, 1, 3]):
            yield "decode_jpeg", name, (data, channels), {}, 0
            yield "decode_png", name, (data, channels), {}, 0
            if "PNG" in name and (channels != 1 or "16" in name):
                yield "decode_png", name, (data, channels, "uint16"), {}, 0
        for dtype in ("uint8", "uint16", "float32", "float64"):
            yield "decode_image", name, (data,), {"dtype": dtype}, 0
        yield "decode_image", name, (data, 3), {"expand_animations": False}, 0


def pixel_cases():
    for given, wanted in itertools.product(DTYPES, repeat=2):
        if given.startswith("float"):
            values = np.linspace(0, 1, 50).astype(given)[: -1 if wanted == "int32" else None]
        else:
            values = np.linspace(0, np.iinfo(given).max, 50).astype(given)
        # TensorFlow's float16 overflows on wider integers.
        if "float16" not in (given, wanted) or {given, wanted} & {"uint8", "float32"}:
            yield "convert_image_dtype", given, (values, wanted), {}, 0
    for wanted in ("uint8", "int16", "int32"):
        yield "convert_image_dtype", "wide", (np.float32([-2, 0.5, 1, 2]), wanted, True), {}, 0
    yield "convert_image_dtype", "negative", (np.int16([-300, 300]), "uint8", True), {}, 0
    batch = RANDOM.random((2, 5, 2, 2)) * 255
    for images, size in itertools.product([PIXELS, batch], [(7, 9), (40, 27), (1, 1), (19, 13)]):
        for method, flag in itertools.product(METHODS, [False, True]):
            is_exact = method == "nearest" or (method in ("bilinear", "bicubic") and not flag)
            name, tolerance = f"{images.shape} to {size}", 0 if is_exact else 0.002
            yield "resize", name, (images, size, method), {"antialias": flag}, tolerance
            if (number := METHODS.index(method)) < 4:
                options = {"method": number, "align_corners": flag}
                yield "v1.resize", name, (images, size), options, 0.002 * (method == "area")
    for function in ("resize", "v1.resize"):
        yield function, "fitted", (PIXELS, [10, 10]), {"preserve_aspect_ratio": True}, 0
        yield function, "no channels", (PIXELS[..., 0], [10, 10]), {}, 0


def encoding_cases():
    for options in (
        {},
        {"quality": 0, "format": "rgb"},
        {"format": "grayscale"},
        {"quality": 101},
        {"chroma_downsampling": False, "optimize_size": True, "progressive": True},
    ):
        for channels in (1, 2, 3):
            yield "encode_jpeg", channels, (PIXELS[..., :channels],), options, 0
    for channels in (1, 2, 3, 4):
        yield "encode_png", channels, (PIXELS[..., :channels],), {}, 0
        yield "encode_png", channels, (PIXELS[..., :channels] * np.uint16(255), 1), {}, 0
    yield "encode_png", "batch", (np.stack([PIXELS, PIXELS[::-1]]),), {}, 0


def outcome(tf, function, arguments, options):
    """Return an array, or the name of the class of error."""
    module = tf.compat.v1.image if function.startswith("v1.") else tf.image
    if function == "convert_image_dtype":
        arguments = (arguments[0], getattr(tf, arguments[1]), *arguments[2:])
    try:
        result = getattr(module, function.removeprefix("v1."))(*arguments, **options).numpy()
    except tf.errors.InvalidArgumentError:
        return "InvalidArgumentError"
    except ValueError:
        return "ValueError"
    if function.startswith("encode"):  # Two libraries compress the same pixels differently.
        depth = {"channels": None, "dtype": arguments[0].dtype}
        return np.stack(
            [tfrio.image.decode(data, **depth) for data in np.ravel(np.array(result, object))]
        )
    return np.asarray(result)


def differences(tf):
    """Return how many cases there are, and a line for each that differs from `tf`."""
    cases, lines = [*codec_cases(), *pixel_cases(), *encoding_cases()], []
    for function, name, arguments, options, tolerance in cases:
        ours, theirs = (outcome(one, function, arguments, options) for one in (tfrio.compat, tf))
        forms = [x if isinstance(x, str) else f"{x.dtype}{x.shape}" for x in (ours, theirs)]
        case = f"{function} of {name}, {arguments[1:]}, {options}"
        if forms[0] != forms[1]:
            lines.append(f"{case}: {forms[0]}, not {forms[1]}")
        elif not isinstance(ours, str) and not np.allclose(ours, theirs, rtol=0, atol=tolerance):
            lines.append(f"{case}: off by {np.abs(ours.astype(float) - theirs).max()}")
    return len(cases), lines
