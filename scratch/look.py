import sys; sys.path.insert(0,'tests')
from scenes import *; import segpipe
from pathlib import Path
col=np.random.default_rng(1).integers(255,size=(999,3)).astype('u1'); rng=np.random.default_rng(0)
def camo():
    grey = cv2.resize(photograph("chelsea")[..., 1], (180, 120), interpolation=cv2.INTER_AREA)
    ground = cv2.resize(photograph("camera")[-150:, -120:], (300, 200))
    ground = np.quantile(grey, ground.ravel().argsort().argsort() / ground.size).reshape(200, 300)
    truth = cv2.ellipse(np.zeros((200, 300), np.uint8), ((150, 100), (150, 115), 0), 1, -1)
    return np.where(truth, np.pad(grey, [(40, 40), (60, 60)]), ground).astype(np.uint8)
two=np.full((200,300,3),200,'u1'); two[:,150:]=60
I=[np.full((200,300,3),90,'u1'),np.full((10,900,3),90,'u1'),rng.normal(128,10,(200,300,3)).astype('u1'),two,planted()[0],planted(240,320)[0],screenshot(),camo(),photograph(),photograph('chelsea'),photograph('camera'),cv2.resize(photograph(),(48,32),interpolation=3),photograph()[180:220]]+[np.asarray(Image.open(p)) for p in sorted(Path('/work/shared/data/bsds500/train').glob('*.jpg'))[3::70]]
R=[[np.dstack([i]*3) if i.ndim==2 else i for i in I]]+[[col[segpipe.segment(i,c).labels] for i in I] for c in sys.argv[1:]]
Image.fromarray(np.vstack([np.hstack([cv2.resize(a,(190,128),interpolation=0) for a in r[h:h+8]]) for h in (0,8) for r in R])).save('/tmp/deep1.png')
