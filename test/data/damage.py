"""A strategy that spoils a good file, which reaches deeper into a reader than random bytes do."""

from hypothesis import strategies as st

_PATCHES = st.binary(max_size=4) | st.sampled_from(
    [b'\xff\xff\xff\x7f', b'\0\0\0\0', b'"', b'\n', b',', b'-', b'1e999', b'nan', b'9' * 30]
)


@st.composite
def damaged(draw, content):
    result = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        start, patch = draw(st.sampled_from(range(len(content)))), draw(_PATCHES)
        removed = draw(st.sampled_from([len(patch)] * 4 + [0, 7, len(content)]))
        result[start : start + removed] = patch
    return bytes(result)
