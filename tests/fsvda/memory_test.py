import jax
import pytest

from fsvda import memory, timesformer

BASE = timesformer.Architecture(768, 12, 12, 3072, 16, 224, 8, frozen_blocks=8)


@pytest.mark.parametrize(("gib", "recompute"), [(12, True), (60, False)])
def test_papers_batch_recomputes_only_on_a_small_gpu(
  monkeypatch, gib, recompute
):
  monkeypatch.setattr(memory, "_device_limit", lambda: gib << 30)
  monkeypatch.setattr(jax, "local_device_count", lambda: 1)
  monkeypatch.setattr(jax, "device_count", lambda: 1)
  backbone = timesformer.Backbone(BASE, "bfloat16")
  assert memory.must_recompute(backbone, 48) == recompute
  cached = memory.cache_capacity(backbone, 48) * 8 * 197 * 768 * 2
  assert gib / 4 < cached / 2**30 < gib / 2
