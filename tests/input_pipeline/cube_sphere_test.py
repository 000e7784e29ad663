import numpy as np

from input_pipeline import cube_sphere


def masks(picture):
  red_over_blue = picture[..., 0].astype(int) - picture[..., 2]
  return red_over_blue > 38, red_over_blue < -38


def test_objects_are_drawn_at_their_true_centres():
  camera, centres = (
    cube_sphere.Camera(15),
    np.array([[-1, 0.5, 1], [1.2, -1, -1]]),
  )
  drawn = [
    np.argwhere(m).mean(axis=0)[::-1] for m in masks(camera.render(centres))
  ]
  np.testing.assert_allclose(drawn, camera.project(centres), atol=0.6)


def test_the_nearer_object_hides_the_other():
  camera = cube_sphere.Camera(0)
  towards = np.array([0, np.sin(np.radians(20)), np.cos(np.radians(20))])
  for sign, front in ((1, 0), (-1, 1)):
    picture = camera.render(sign * np.array([towards, -towards]))
    assert masks(picture)[front][60:68, 60:68].all()
