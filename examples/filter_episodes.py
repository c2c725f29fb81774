"""Copy the episodes of an RLDS folder that earned a reward into a new folder.

Usage: python filter_episodes.py INPUT_FOLDER OUTPUT_FOLDER
"""

import sys

import tfrio

if len(sys.argv) != 3:
    sys.exit(__doc__)
_, folder, output = sys.argv

before = tfrio.tfds.info(folder)
splits = {}
for split in before.splits:
    # Only the rewards are decoded. The chosen episodes are copied byte for byte.
    rewards = tfrio.tfds.load(folder, split, keys=["steps/reward"])
    is_wanted = [episode["steps"]["reward"].sum() > 0 for episode in rewards]
    if any(is_wanted):
        splits[split] = tfrio.tfds.load(folder, split)[is_wanted]

after = tfrio.tfds.write(output, splits, before.features)
print(f"kept {after.splits} of {before.splits}")
