# Bits per pixel against PSNR: segpipe's codecs beside JPEG, WebP and AVIF.
extends: compress
task: rate_distortion  # {rate_distortion: {ssim: true}} adds SSIM
codecs: [mdl, regions, jpeg, webp, avif]  # there are also jpeg2000 and jpegxl
