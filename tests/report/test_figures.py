import numpy as np

from jaxplore.report import figures

IMAGES = np.full((10, 8, 8, 1), 255, np.uint8)


def test_a_gallery_has_a_tile_and_a_caption_for_each_image():
    (axes,) = figures.gallery(IMAGES, list("abcdefghij"), "title", columns=4).axes
    assert [text.get_text() for text in axes.texts] == ["title", *"abcdefghij"]
    corners = np.array([image.get_extent() for image in axes.images])
    assert (len(set(corners[:, 0])), len(set(corners[:, 2]))) == (4, 3)


def test_a_node_is_drawn_above_and_between_its_children():
    names = ["0", "00", "01", "010", "011"]
    (axes,) = figures.tree([figures.NodeView(name, "", IMAGES[:2]) for name in names], "").axes
    left, _, _, top = np.array([image.get_extent() for image in axes.images]).T
    assert [names[index] for index in np.argsort(left)] == ["00", "0", "010", "01", "011"]
    assert top[0] < top[1] == top[2] < top[3] == top[4]
