from benchmarks.mosaic import path_errors
from configs import stmd_mosaic
from input_pipeline import flights
from videosync.mosaic import features, learned, stitch


def test_parts_trained_on_a_flight_match_its_photos(tmp_path, monkeypatch):
  truth = flights.survey(tmp_path / "in", (400, 300), strips=1, per_strip=3)
  config = stmd_mosaic.get_config()
  config.data.update(videos=str(tmp_path / "in"), size=32)
  config.update(epochs=1, steps_per_epoch=10, batch_size=4)
  config.model.random.update(depths=(1,), width=8)
  config.model.update(pyramid_rates=(), heatmap_size=16, decoder_widths=(4, 4))
  learned.train(config, tmp_path / "run")
  monkeypatch.setattr(features, "sift", None)
  result = stitch.mosaic(
    [tmp_path / "in"], tmp_path / "a.png", model=tmp_path / "run"
  )
  placed = {piece.path: piece.homography for piece in result.placed}
  assert len(placed) == 3 and max(path_errors(placed, truth, (400, 300))) < 1
