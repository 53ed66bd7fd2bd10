import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxplore as jx
from jaxplore.systems.brax import Camera, library

ABOVE = Camera((0, 0, 8), up=(0, 1, 0), field=90.0)  # a pixel is 0.25 wide on the ground


def scene(shapes):
    mujoco = library.need("mujoco")
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{shapes}</worldbody></mujoco>")
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def draw(camera, shapes):
    model, data = scene(shapes)
    placed = data.geom_xpos, data.geom_xmat.reshape(-1, 3, 3)
    return np.asarray(jax.jit(lambda *placed: camera.draw(model, *placed))(*placed))


def middle(weights):
    rows, columns = np.indices(weights.shape) + 0.5
    return [np.average(index, weights=weights) for index in (rows, columns)]


@pytest.mark.parametrize(
    "shape",
    ['type="sphere" size=".2"', 'type="capsule" size=".15 .1"', 'type="box" size=".15 .15 .15"'],
)
@pytest.mark.parametrize(
    ("camera", "place", "pixel"),
    [
        (ABOVE, "2 1 0", (32 - 4, 32 + 8)),
        (ABOVE, "2 1 4", (32 - 8, 32 + 16)),  # half as far, so twice as far out
        (Camera((-4, 0, 1), (0, 0, 1), field=90.0), "0 1 0.5", (32 + 4, 32 - 8)),
    ],
)
def test_a_shape_lands_on_the_pixel_that_the_camera_predicts(shape, camera, place, pixel):
    image = draw(camera, f'<geom {shape} pos="{place}" rgba="1 0 0 1"/>')
    np.testing.assert_allclose(middle(image[..., 0]), pixel, atol=0.5)
    assert not image[..., 1:].any()


def test_what_each_pixel_shows_is_what_mujocos_own_rays_meet(random):
    colours = np.eye(3)
    kinds = 'type="sphere" size=".5"', 'type="capsule" size=".3 .8"', 'type="box" size=".3 .5 .7"'
    shapes = '<geom type="plane" size="0 0 1"/>' + "".join(
        '<geom {} pos="{} {} {}" euler="{} {} {}" rgba="{} {} {} 1"/>'.format(
            kinds[n % 3], *random.uniform(-1, 2, 3), *random.uniform(0, 360, 3), *colours[n // 3]
        )
        for n in range(9)
    )
    camera, (model, data) = Camera((4, -3, 3), (0, 0, 1), side=32), scene(shapes)
    met, found = [], np.zeros(1, np.int32)
    for ray in np.asarray(camera._rays(), np.float64).T.copy():
        library.need("mujoco").mj_ray(model, data, np.array(camera.eye), ray, None, 1, -1, found)
        met.append(found[0])
    palette = np.array([[1, 1, 1], *np.repeat(colours, 3, axis=0), [0, 0, 0]])
    expected = palette[met].reshape(4, 32, 32, 3).any(axis=0)
    assert {(shape - 1) % 3 for shape in met if shape > 0} == {0, 1, 2}
    assert np.mean((draw(camera, shapes) > 0) != expected) < 0.002


def test_a_face_is_brightest_square_on_and_a_clear_shape_is_not_drawn():
    ball = '<geom size="2" rgba="1 1 1 1"/><geom size="3" rgba="1 0 0 0"/>'
    image = draw(ABOVE, ball)
    assert image[32, 32, 1] == pytest.approx(1, abs=0.01)
    assert 0.45 < image[32, 38, 1] < 0.85
    assert not image[32, 42].any()


def test_another_shape_is_drawn_as_its_bounding_box():
    cylinder = draw(ABOVE, '<geom type="cylinder" size="1 .5"/>')
    np.testing.assert_array_equal(cylinder, draw(ABOVE, '<geom type="box" size="1 1 .5"/>'))


def test_a_camera_that_has_no_right_and_left_is_refused():
    with pytest.raises(jx.JaxploreError, match=r"try up=\(0, 1, 0\)"):
        Camera((0, 0, 8))


def test_colours_and_hidden_shapes_are_those_of_mujocos_own_scene():
    mujoco = library.need("mujoco")
    looks = 'material="red"', 'material="red" rgba="0 1 0 1"', 'group="2"', 'group="3"'
    shapes = "".join(f'<geom size=".4" pos="{n} 0 0" {each}/>' for n, each in enumerate(looks))
    assets = '<asset><material name="red" rgba="1 0 0 1"/></asset>'
    model, data = scene(f"{shapes}</worldbody>{assets}<worldbody>")
    theirs = mujoco.MjvScene(model, 10)
    views = mujoco.MjvOption(), None, mujoco.MjvCamera(), mujoco.mjtCatBit.mjCAT_ALL
    mujoco.mjv_updateScene(model, data, *views, theirs)
    expected = np.zeros((4, 3))
    for shape in theirs.geoms[: theirs.ngeom]:
        expected[shape.objid] = shape.rgba[:3]
    assert expected[0].tolist() == [1, 0, 0]

    image = ABOVE.draw(
        model, jnp.array(data.geom_xpos), jnp.array(data.geom_xmat).reshape(-1, 3, 3)
    )
    np.testing.assert_allclose(image[32, 32:48:4], expected, atol=0.15)
