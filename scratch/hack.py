import numpy as np
from segpipe_plugins import features as F
from segpipe_plugins.solvers import cells
from segpipe.imaging import resize,enlarge_smoothly,blur
oc=F.Texture.compute; osp=cells.superpixels
def tex(on):
    F.Texture.compute=(lambda s,im: enlarge_smoothly(oc(s,resize(im,(im.shape[0]//2,im.shape[1]//2))),im.shape[:2])) if on else oc
def sp(f): cells.superpixels=f(osp) if f else osp
