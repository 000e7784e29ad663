"""Stage II's heads, which score every offset between two clips of features."""

import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from videosync.stmd import epipolar, matching
from videosync.stmd.timeline import Timeline

Clip = Float[Array, "L *F"]
Clips = Float[Array, "2 L *F"]
Camera = Int[Array, ""]
Cameras = Int[Array, "2"]
Scores = Float[Array, " 2*K+1"]
Scalar = Float[Array, ""]
Tracks = list[Float[np.ndarray, "T *F"]]  # One for each video.

GEOMETRY_SHARES = (0, 0.3, 0.6, 0.8, 0.9, 0.97, 0.99, 1)


class Scorer(nn.Module):
  """What the heads and every comparison share. It takes one pair of clips.

  Beside "params", its variables hold the "constants" that `calibrate` gives.
  """

  max_offset: int
  widths: tuple[int, int]

  @classmethod
  def calibrate(cls, tracks: Tracks, splits: Timeline) -> dict:
    """Returns what follows from the training frames in closed form."""
    frames = np.concatenate(splits.training(tracks))
    return {"centre": frames.mean(axis=0), "scale": frames.std(axis=0) + 1e-6}

  def constant(self, name: str) -> Array:
    return jnp.asarray(self.get_variable("constants", name))

  def standardise(self, x: Float[Array, "*B"]) -> Float[Array, "*B"]:
    return (x - self.constant("centre")) / self.constant("scale")

  def matrix(self, clips: Clips, cameras: Cameras) -> Float[Array, "N N"]:
    raise NotImplementedError

  def matrices(
    self, clips: Clips, cameras: Cameras
  ) -> dict[str, Float[Array, "N N"]]:
    """What the scores come from, by name, for a picture."""
    return {"learned similarity": self.matrix(clips, cameras)}

  def __call__(self, clips: Clips, cameras: Cameras) -> Scores:
    return matching.diagonal_means(self.matrix(clips, cameras), self.max_offset)

  def loss(
    self, clips: Clips, cameras: Cameras, offset: Int[Array, ""]
  ) -> Scalar:
    return matching.offset_loss(self(clips, cameras), offset)

  def candidates(
    self, clips: Clips, cameras: Cameras
  ) -> Float[Array, "C 2*K+1"]:
    """Ways to score the offsets, of which validation picks one."""
    return self(clips, cameras)[None]


class PositionHead(Scorer):
  """The paper's MD head: two dense layers on each frame's positions."""

  @nn.compact
  def dense_layers(self, x: Float[Array, "L F"]) -> Float[Array, "L D"]:
    hidden = nn.relu(nn.Dense(self.widths[0], name="hidden")(x))
    return nn.Dense(self.widths[1], use_bias=False, name="out")(hidden)

  def embed(self, clip: Clip, camera: Camera) -> Float[Array, "N D"]:
    return self.dense_layers(self.standardise(clip).reshape(len(clip), -1))

  def matrix(self, clips: Clips, cameras: Cameras) -> Float[Array, "N N"]:
    return matching.similarity_matrix(*map(self.embed, clips, cameras))


class MotionHead(PositionHead):
  """The same layers on the steps between frames, beside the rig's geometry.

  When a subject starts and stops carries over to places that training never
  saw, which suits animals. Smooth motion has no such events, and there the
  geometry decides. Validation weighs the two.
  """

  @classmethod
  def calibrate(cls, tracks: Tracks, splits: Timeline) -> dict:
    constants, train = (
      super().calibrate(tracks, splits),
      splits.training(tracks),
    )
    steps = np.concatenate([np.diff(track, axis=0) for track in train])
    train = [(x - constants["centre"]) / constants["scale"] for x in train]
    cameras, (parts, size) = max(map(len, splits.takes)), steps.shape[1:]
    maps = np.zeros((cameras, cameras, parts, size + 4, size + 3), np.float32)
    for u, v in itertools.combinations(range(cameras), 2):
      takes = [take for take in splits.takes if len(take) > v]
      a, b = (
        np.concatenate([train[take[i]] for take in takes]) for i in (u, v)
      )
      for q in range(parts):
        maps[u, v, q], maps[v, u, q] = epipolar.fit(a[:, q], b[:, q])
    return constants | {"step": np.abs(steps).mean(axis=0) + 1e-9, "maps": maps}

  def embed(self, clip: Clip, camera: Camera) -> Float[Array, "L-1 D"]:
    steps = jnp.diff(clip, axis=0) / self.constant("step")
    # On this scale a twitch counts beside a leap.
    steps = jnp.arcsinh(4 * steps).reshape(len(steps), -1)
    features = jnp.c_[steps, jnp.abs(steps) - 1.5]
    # Each camera has first-layer weights of its own.
    which = jax.nn.one_hot(camera, len(self.constant("maps")))
    return self.dense_layers(jnp.kron(which[None], features))

  def matrix(self, clips: Clips, cameras: Cameras) -> Float[Array, "N N"]:
    return matching.mutual_log_probabilities(super().matrix(clips, cameras))

  def geometry(self, clips: Clips, cameras: Cameras) -> Float[Array, "L L"]:
    maps = self.constant("maps")[cameras, cameras[::-1]]
    each_part = jax.vmap(epipolar.agreement, (2, 1))
    return each_part(self.standardise(clips), maps).mean(axis=0)

  def matrices(
    self, clips: Clips, cameras: Cameras
  ) -> dict[str, Float[Array, "N N"]]:
    geometry = {"geometric agreement": self.geometry(clips, cameras)}
    return super().matrices(clips, cameras) | geometry

  def candidates(
    self, clips: Clips, cameras: Cameras
  ) -> Float[Array, "C 2*K+1"]:
    geometry = matching.diagonal_means(
      self.geometry(clips, cameras), self.max_offset
    )
    shares = jnp.array(GEOMETRY_SHARES)[:, None]
    return (1 - shares) * self(clips, cameras) + shares * geometry

  def loss(
    self, clips: Clips, cameras: Cameras, offset: Int[Array, ""]
  ) -> Scalar:
    """Learns from clips that are also reversed, scaled and partly hidden."""
    turn_key, gain_key, hide_key = jax.random.split(self.make_rng("augment"), 3)
    backwards = jax.random.bernoulli(turn_key)
    clips = jnp.where(backwards, clips[:, ::-1], clips)
    clips *= jnp.exp(0.5 * jax.random.normal(gain_key))
    clips *= jax.random.bernoulli(hide_key, 0.9, (2, 1, *clips.shape[2:]))
    return super().loss(clips, cameras, jnp.where(backwards, -offset, offset))


# For `head.kind`: the head, and what it reads of `PartModel.track`.
KINDS: dict[str, tuple[type[Scorer], str]] = {
  "positions": (PositionHead, "mean"),
  "motion": (MotionHead, "foreground"),
}
