from lab import *
from PIL import Image
D=load(80)[2::11]; rows=[]
def rgb(f): f=f[...,:3]; return ((f/f.std()*.22+.5).clip(0,1)*255).astype('u1')
for d in D:
  im=np.asarray(Image.open(f"/work/shared/data/bsds500/train/{d['id']}.jpg")); c=d['cells']; truthp(d)
  x=pca(unit(net(d,'s800'))); col=np.random.default_rng(0).integers(255,size=(2000,3)).astype('u1')
  r=[im,rgb(x),rgb(pca(unit(net(d,'r800')))),rgb(pca(unit(net(d,'s800','k')))),rgb(deconv(d,x,300,1))[c],col[at(d,hier(d,P0,pool(d,x)),1.3,.2)][c],col[d['l'][0]][c],col[d['l'][1]][c]]
  rows.append(np.hstack([cv2.resize(a,(240,170),interpolation=0) for a in r]))
Image.fromarray(np.vstack(rows)).save('/tmp/deep1.png')
