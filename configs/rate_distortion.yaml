# Bits per pixel against PSNR: the regions codec beside JPEG, WebP and AVIF.
extends: compress
task: rate_distortion
codecs: [regions, jpeg, webp, avif]
