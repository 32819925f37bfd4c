extends: rate_distortion
plugins: [shrinking.py]
codecs: [shrinking, jpeg]
