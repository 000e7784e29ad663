"""Every field of an adaptation run, at the SSA²lign paper's values."""

from ml_collections import ConfigDict

from configs import variants


def get_config() -> ConfigDict:
  config = ConfigDict()
  config.trainer = "fsvda.train"
  config.method = "ssa2lign"  # Or another in fsvda/methods/registry.py.
  config.seed = 0
  config.epochs = 30  # An epoch is one pass over the source videos.
  config.checkpoint_every_s = 60.0

  # Each split is a folder per class, a list file or a prepared set.
  data = config.data = ConfigDict()
  data.source = ""
  data.target = ""
  data.val = ""  # Optional: it gives the accuracy curve.
  data.test = ""  # Optional: it gives the reported accuracy.
  data.shots = 0  # Target clips drawn for each class; 0 takes them all.
  data.support_seed = 0  # The published draws are 0 to 4; -1 takes `seed`.
  data.source_root = ""  # Where a list's paths start; by default, beside it.
  data.target_root = ""  # The same, for target, val and test.
  data.classes = ()  # Names for a list's labels.
  # In place of source, target and test: "A-to-B" takes A/train, B/train and
  # B/test from `folder`, or a benchmark's lists from its subfolder "lists".
  data.task = ""
  data.folder = ""
  data.benchmark = ""  # Or daily or sports, whose videos may be missing.

  model = config.model = ConfigDict()
  # A Hugging Face name or a folder: a TimeSformer, or an image ViT to inflate.
  model.init = "facebook/timesformer-base-finetuned-k400"
  model.size = 224
  model.frozen_blocks = 8
  model.drop_path = 0.1
  model.standardise = False  # Each clip's brightness and contrast.
  model.two_stream = False  # Freezes every block, and adds optical flow.
  # The sizes when init is "random"; pretrained weights bring their own.
  model.random = ConfigDict(dict(width=768, depth=12, heads=12, patch=16))

  # The batch is global: the paper's two GPUs together.
  sampling = config.sampling = ConfigDict()
  sampling.source_videos = 24
  sampling.target_videos = 8
  sampling.snippets = 3  # r
  sampling.frames = 8  # m
  sampling.stride = 1  # Between a snippet's frames; 0 spreads them out.
  sampling.gap = 8  # m̂
  sampling.stochastic = True
  sampling.spatial_augmentation = False

  loss = config.loss = ConfigDict()
  loss.semantic_weight = 1.0  # λ_sem
  loss.statistical_weight = 1.0  # λ_stat
  loss.prototype_weight = 1.0  # These three make up the semantic term.
  loss.cross_snippet_weight = 1.0
  loss.interpolation_weight = 1.0
  loss.attention = True
  loss.all_pairs = False  # Of snippets, in place of the key with each other.
  loss.source_prototypes = False  # Draws the target to them instead.
  loss.discrepancy = "mdd"  # Or mmd, or coral.
  loss.prototype_update = 0.6  # λ_P
  loss.prototype_per_dimension = True  # False is Eq. 4's literal distance.
  loss.warmup_epochs = 5  # e; at most a sixth of the run.
  loss.mix_alpha = 0.3  # α_v

  # For the method `adapt`, which needs no optimiser.
  ridge = config.ridge = ConfigDict()
  ridge.penalty = 0.005
  ridge.target_weight = 1.0  # All the supports, against all the source.
  ridge.sharpness = 5.0  # Turns the regression's scores into logits.
  ridge.weights = ConfigDict(  # Each group's share of the variance.
    dict(height=1.0, sequence=1.0, edges=1.0, speed=0.5)
    | dict(subject=2.0, scene=0.5)
  )

  optimizer = config.optimizer = ConfigDict()
  optimizer.name = "sgd"  # Or adamw.
  optimizer.schedule = "constant"  # Or cosine, after a short warm-up.
  optimizer.learning_rate = 0.005
  optimizer.head_rate_factor = 10.0
  optimizer.momentum = 0.9
  optimizer.weight_decay = 1e-4
  # Not in the paper: without it, the heads' rate overshoots on a ViT.
  optimizer.max_gradient_norm = 5.0

  # For the `sweep` command, which runs every combination. An empty list keeps
  # the value above.
  sweep = config.sweep = ConfigDict(convert_dict=False)
  sweep.update(tasks=(), methods=(), shots=(), supports=(), seeds=())
  sweep.variants = variants.of_the_paper()  # `methods` may name these too.
  sweep.baselines = ("source_and_target", "ssa2lign")  # For paired differences.
  sweep.keep_models = False  # And checkpoints, once a run has finished.
  return config.lock()
