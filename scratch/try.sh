rm -rf /tmp/deep_try; mkdir /tmp/deep_try; git -C /tmp/deep archive $(git -C /tmp/deep merge-tree --write-tree HEAD classes | head -1) | tar x -C /tmp/deep_try; grep -rl '^<<<<' /tmp/deep_try
